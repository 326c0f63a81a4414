"""The packages have an environment of their own, so `-m packages` alone collects their tests."""


def pytest_ignore_collect(collection_path, config):
    is_wanted = config.option.markexpr.startswith("packages")
    return True if collection_path.name == "test_packages.py" and not is_wanted else None
