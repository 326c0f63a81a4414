"""Importing a framework takes seconds, so their tests are collected only with `-m frameworks`."""


def pytest_ignore_collect(collection_path, config):
    is_wanted = config.option.markexpr.startswith("frameworks")
    return True if collection_path.name == "frameworks" and not is_wanted else None
