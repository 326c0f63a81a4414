"""The text of large functions `f(x)`, each growing in one way with `n`."""


def statements(n):
    return "def f(x):\n    y = x\n" + "    y = 0.5 * y + math.sin(x * y)\n" * n + "    return y\n"


def terms(n):
    return f"def f(x):\n    return {' + '.join(f'x * {i}' for i in range(n))}\n"


def nesting(n):
    lines = ["def f(x):", "    y = x"]
    for depth in range(1, n + 1):
        header = "for _ in range(one):" if depth % 2 else "if y > -9:"
        lines += ["    " * depth + header, "    " * (depth + 1) + "y = math.sin(y) * x"]
    return "\n".join(["one = 1", *lines, "    return y\n"])


def loops_around(n):
    """So many loops, around a comprehension that takes two more."""
    loops = "".join(f"{'    ' * depth}for _ in range(one):\n" for depth in range(1, n + 1))
    total = "sum(x * i * j for i in range(one) for j in range(one))"
    return f"one = 1\ndef f(x):\n{loops}{'    ' * (n + 1)}x += {total}\n    return x\n"


def exits(n):
    words = ["break", "continue", "return y"]
    body = "".join(
        f"        y = math.sin(y) + x\n        if y > {9 + i}:\n            {words[i % 3]}\n"
        for i in range(n)
    )
    return f"def f(x):\n    y = x\n    for _ in range(3):\n{body}    return y\n"


def lists(n):
    one = "    items = [x * i for i in range(count)]\n    y += items[1]\n"
    return f"count = 3\ndef f(x):\n    y = 0.0\n{one * n}    return y\n"


def helpers(n):
    chain = "".join(f"def h{i + 1}(x):\n    return math.sin(h{i}(x)) + x\n" for i in range(n))
    return f"def h0(x):\n    return x\n{chain}f = h{n}\n"


def nesting_helpers(n):
    headers = ["for _ in range(one):", "if x > -9:"]
    chain = "".join(
        f"def h{i + 1}(x):\n    {headers[i % 2]}\n        x = math.sin(h{i}(x)) + x\n    return x\n"
        for i in range(n)
    )
    return f"one = 1\ndef h0(x):\n    return x\n{chain}f = h{n}\n"


def doubling_helpers(n):
    chain = "".join(
        f"def h{i + 1}(x):\n    return h{i}(x) if x > 0 else -h{i}(-x)\n" for i in range(n)
    )
    return f"def h0(x):\n    return x * x\n{chain}f = h{n}\n"


def recursion(n):
    return f"def f(x, n={n}):\n    return x if n == 0 else math.sin(f(x, n - 1)) + x\n"


#: The sizes that are promised to work.
PROMISED = {
    statements: 5000,
    terms: 500,
    nesting: 15,
    exits: 30,
    lists: 200,
    helpers: 100,
    nesting_helpers: 100,
    doubling_helpers: 20,
    recursion: 300,
}


def define(text, folder):
    """The function `f` of a module with this text."""
    path = folder / f"large_{len(text)}.py"
    path.write_text(f"import math\n{text}")
    namespace = {"__name__": path.stem}
    exec(compile(path.read_text(), path, "exec"), namespace)
    return namespace["f"]
