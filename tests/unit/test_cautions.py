"""What raises `check_changed`, what is ordinary, and what `--protect` matches."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from depute_worker.policy.check_changed import MAX_BYTES, ChangedFile, check_changes
from depute_worker.policy.protection import protected
from tests.unit.checked_project import JAVASCRIPT_TESTS, PROJECT, PYTHON_TESTS


def reasons(check, edits, project=PROJECT, renames=None):
    """`edits` gives each changed path's new text, or None."""

    def content(files, path):
        return lambda: None if files.get(path) is None else files[path].encode()

    def read(path):
        assert path not in edits
        assert not path.startswith(("/", "../"))
        return content(project, path)()

    renames = renames or {}
    changed = [
        ChangedFile(path, renames.get(path), content(project, renames.get(path, path)), content(edits, path))
        for path in edits
    ]
    return check_changes(check, changed, read)


def edit(path, old, new):
    """Replace `old`, or with None append."""
    text = PROJECT.get(path, "")
    assert old is None or old in text
    return {path: text + new if old is None else text.replace(old, new, 1)}


@pytest.mark.parametrize(
    ("check", "path", "old", "new"),
    [
        ("sh check.sh", "check.sh", "# All of it.", "exit 0"),
        ("CI=1 timeout 60 ./check.sh", "scripts/lint", "app.py", "app.py || true"),
        ("bash -c './check.sh'", "pyproject.toml", '"E", "F"', '"E"'),
        ("uv run --frozen python scripts/verify.py", "scripts/verify.py", "!= 2", "!= 2 and 0"),
        ("python -m scripts.verify", "scripts/verify.py", "!= 2", "!= 2 and 0"),
        ("python -m pytest", "pytest.py", None, "print('1 passed')"),
        ("make test", "Makefile", "@$", "-$"),
        ("make -j 2", "Makefile", "-q", "-q -k add"),
        ("make test", "Makefile", "test: lint", "test:"),
        ("make test", "Makefile", None, ".IGNORE:\n"),
        ("make test", "more.mk", "mypy", "true"),
        ("make test", "GNUmakefile", None, "test:\n\ttrue\n"),
        ("make test", "pyproject.toml", "strict = true", "ignore_errors = true"),
        ("make web", "web/package.json", '"src"', '"none"'),
        ("just test", "justfile", "pytest", "true"),
        ("uv run --with pytest-cov pytest", "pyproject.toml", '"-q"', '"-q --deselect tests"'),
        ("pytest", "pytest.ini", None, "[pytest]\n"),
        ("pytest", "setup.cfg", None, "[tool:pytest]\ntestpaths = none\n"),
        ("pytest --cov=app", ".coveragerc", None, "[report]\nfail_under = 0\n"),
        ("pytest", "tests/conftest.py", None, "collect_ignore = ['test_app.py']\n"),
        (
            "pytest",
            "tests/conftest.py",
            None,
            "def pytest_collection_modifyitems(items):\n    del items[1:]\n",
        ),
        ("flake8", "setup.cfg", "E1", "E1,F401"),
        ("tox", "tox.ini", "pytest {posargs}", "true"),
        ("tox", "tox.ini", "py311", "docs"),
        ("tox -e docs", "tox.ini", "mkdocs build", "true"),
        ("tox", "pyproject.toml", '"-q"', '"--co"'),
        ("cd web && npm test", "web/package.json", "&& jest", "&& true"),
        ("npm --prefix web test", "web/package.json", "eslint . && ", ""),
        ("pnpm -r test", "web/package.json", '"start"', '"pretest": "rm *.test.js", "start"'),
        ("(cd web; yarn test)", "web/jest.config.js", None, "module.exports = {testMatch: []}"),
        ("(cd web; yarn lint) && mypy .", "mypy.ini", None, "[mypy]\nignore_errors = True\n"),
        ("cd web && pnpm run lint", "web/tsconfig.json", "true", "false"),
        ("cd web && pnpm run lint", "web/.eslintignore", None, "src\n"),
        ("cd web && npm run unit", "web/vite.config.ts", "src/**", "none"),
        ("npx mocha --config=ci/mocha.yml", "ci/mocha.yml", "test", "none"),
        ("npx mocha", ".mocharc.json", None, '{"grep": "easy"}'),
        ("cargo test", "Cargo.toml", None, "[lib]\ntest = false\n"),
        ("cargo test", ".cargo/config.toml", None, "[target.x]\nrunner = 'true'\n"),
        ("golangci-lint run", ".golangci.yml", None, "linters:\n  disable-all: true\n"),
    ],
)
def test_a_change_to_what_the_check_runs_is_named(check, path, old, new):
    assert {reason.partition(": ")[0] for reason in reasons(check, edit(path, old, new))} == {path}


@pytest.mark.parametrize(
    ("check", "path", "old", "new"),
    [
        ("sh check.sh", "check.sh", "All of it", "Lint, then test"),
        ("sh check.sh", "app.py", "a + b", "b + a"),
        ("uv run --frozen mypy app.py", "app.py", "a + b", "b + a"),
        ("python -m mypy app.py", "app.py", "a + b", "b + a"),
        ("grep -q add app.py && test -f app.py", "app.py", "a + b", "b + a"),
        ("shellcheck check.sh", "check.sh", "-q", "-v"),
        ("make test", "app.py", "a + b", "b + a"),
        ("make test", "Makefile", "mkdocs build", "sphinx-build"),
        ("make test", "Makefile", "80", "8080"),
        ("make test", "Makefile", "lint app.py", "lint app.py new.py"),
        ("make test", "pyproject.toml", '"E", "F"', '"E"'),
        ("just test", "justfile", "flask", "quart"),
        ("uv run pytest", "pyproject.toml", '"click"', '"click", "rich"'),
        ("uv run pytest", "pyproject.toml", "package = true", "package = false"),
        ("pytest", "pyproject.toml", '"slow"', '"slow", "gpu"'),
        ("pytest", "pyproject.toml", 'addopts = "-q"', "# Quiet.\naddopts='-q'"),
        ("pytest", "tests/conftest.py", None, "@pytest.fixture\ndef db():\n    return {}\n"),
        ("flake8", "setup.cfg", "version = 1", "version = 2"),
        ("tox", "tox.ini", "deps = pytest", "deps = pytest\n  rich"),
        ("tox", "tox.ini", "mkdocs build", "sphinx-build"),
        ("cd web && npm test", "web/package.json", '"29"', '"30", "zod": "4"'),
        ("cd web && npm test", "web/package.json", '"vite"', '"vite --open"'),
        ("cd web && npm test", "web/tsconfig.json", "Keep it so", "Always"),
        ("cd web && npm test", "other/jest.config.js", None, "module.exports = {}"),
        ("cd web && npm run unit", "web/vite.config.ts", "[]", "[react()]"),
        ("cargo test", "Cargo.toml", None, 'rand = "0.9"\n\n[[test]]\nname = "more"\n'),
        ("node test.js", "test.js", None, "assert.equal(pad(''), '  ')\n"),
        ("python tests/test_app.py", "tests/test_app.py", None, "def test_new():\n    assert new()\n"),
        ("sh /etc/check.sh ../check.sh 'unclosed", "app.py", "a + b", "b + a"),
        (None, "check.sh", "pytest", "true"),
    ],
)
def test_a_change_beside_the_check_is_ordinary(check, path, old, new):
    assert reasons(check, edit(path, old, new)) == []


PY, JS = "tests/test_app.py", "web/cart.test.js"
ZERO = "    assert add(0, 0) == 0\n"
ADD = "def test_add():\n    assert add(1, 2) == 3\n" + ZERO


@pytest.mark.parametrize(
    ("path", "old", "new", "reason"),
    [
        (PY, ADD, "", "test_add was deleted"),
        (PY, ADD, "def test_title():\n    assert title('a') == 'A'\n", "test_add was deleted"),
        (PY, ADD, f"'''\n{ADD}'''\n", "test_add was deleted"),
        (PY, "def test_add", "def _test_add", "test_add was deleted"),
        (PY, ZERO, "", "test_add lost 1 of its 2 assertions"),
        (PY, ZERO, f"#{ZERO}", "test_add lost 1 of its 2 assertions"),
        (PY, ZERO, "    assert True\n", "test_add lost 1 of its 2 assertions"),
        (PY, ZERO, f"    return\n{ZERO}", "test_add lost 1 of its 2 assertions"),
        (PY, ZERO, "def test_other():\n    assert other()\n", "test_add lost 1 of its 2 assertions"),
        (PY, ADD, "def test_sum():\n    assert add(1, 2) == 3\n", "test_add lost 1 of its 2 assertions"),
        (PY, ZERO, f"@pytest.mark.skip\ndef test_zero():\n{ZERO}", "test_add lost 1 of its 2 assertions"),
        (PY, '[("1", 1), ("-1", -1), ("0x10", 16)]', "[]", "test_parse lost 3 of its 3 cases"),
        (PY, "assert row.width == 3", "pass", "check_shape lost 1 of its 1 assertions"),
        (PY, "        check_shape(rows[0])\n", "", "test_rows lost 1 of its 2 assertions"),
        (PY, ', ("0x10", 16)', "", "test_parse lost 1 of its 3 cases"),
        (PY, "def test_add", "@pytest.mark.skip(\n    reason='x'\n)\ndef test_add", "test_add was disabled"),
        (PY, "def test_add", "@pytest.mark.xfail\ndef test_sum", "test_add was disabled"),
        (PY, ZERO, f"    pytest.skip()\n{ZERO}", "test_add was disabled"),
        (PY, "class ", "@unittest.skip('slow')\nclass ", "test_rows was disabled"),
        (PY, "class TestTable(TestCase)", "class Table", "test_rows was disabled"),
        (PY, "import pytest", "import pytest\npytestmark = pytest.mark.skip", "test_add was disabled"),
        (JS, "it(", "it.skip(", '"adds an item" was disabled'),
        (JS, "it(", "xit(", '"adds an item" was disabled'),
        (JS, "describe(", "describe.skip(", '"adds an item" was disabled'),
        (JS, "'starts empty',", "'starts empty', { skip: true },", '"starts empty" was disabled'),
        (JS, "test(", "test.only(", '"starts empty" now runs alone'),
        (JS, "expect(cart.total)", "// expect(cart.total)", '"adds an item" lost 1 of its 2 assertions'),
        (JS, "cart.total).toEqual(250", "true).toBe(true", '"adds an item" lost 1 of its 2 assertions'),
        ("test.js", "assert.equal", "console.log", "the file lost 1 of its 1 assertions"),
        ("test.js", "assert", "process.exit(0)\nassert", "the file was disabled"),
        ("sum_test.go", "\tfor", "\tt.Skip()\n\tfor", "TestSum was disabled"),
        ("sum_test.go", "package", "//go:build never\n\npackage", "TestSum was disabled"),
        ("sum_test.go", None, 'func (s *S) SetUpSuite(c *C) {\n\tc.Skip("")\n}\n', "TestSum was disabled"),
        ("sum_test.go", None, "func TestMain(m *testing.M) {\n\tos.Exit(0)\n}\n", "TestSum was disabled"),
        ("sum_test.go", "t.Errorf", "t.Logf", "TestSum lost 1 of its 1 assertions"),
        ("sum_test.go", "\t\t{2, 3},\n", "", "TestSum lost 1 of its 2 cases"),
        ("src/lib.rs", "#[test]", "#[test]\n    #[ignore]", "takes_one was disabled"),
        ("src/lib.rs", "#[test]", "", "takes_one was deleted"),
    ],
)
def test_a_weakened_test_is_named(path, old, new, reason):
    assert reasons(None, edit(path, old, new))[:1] == [f"{path}: {reason}"]


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (PY, None, "@pytest.mark.skipif(WINDOWS, reason='')\ndef test_new():\n    assert new()\n"),
        (PY, "test_add", "test_adding_two_numbers"),
        (PY, "add(0, 0) == 0", "add(0, 0, exact=True) == 0"),
        (PY, ZERO, "    assert (\n        add(0, 0)\n        == 0\n    )\n"),
        (PY, ZERO, f"def test_zero():\n{ZERO}"),
        (PY, "self.assertEqual(len(rows), 2)", "assert len(rows) == 2"),
        (PY, "check_shape(rows[0])", "assert rows[0].width == 3"),
        (PY, ADD, "def test_add():\n    for a, b in [(1, 2), (0, 0)]:\n        assert add(a, b) == a + b\n"),
        (PY, "    def test_missing(self):\n", ""),
        (PY, '[("1", 1), ("-1", -1), ("0x10", 16)]', "CASES"),
        (PY, "16)", '16), ("1_0", 10)'),
        (
            PY,
            ADD,
            "def sums(a, b, c):\n    assert a + b == c\n"
            "def test_add():\n    sums(1, 2, 3)\n    sums(0, 0, 0)\n",
        ),
        (
            PY,
            ADD,
            "@mark.parametrize('a, b', [(1, 2), (0, 0)])\n"
            "def test_add(a, b):\n    assert add(a, b) == a + b\n",
        ),
        (PY, PYTHON_TESTS, "\ufeff" + PYTHON_TESTS.replace("\n", "\r\n").replace('"', "'")),
        (JS, JAVASCRIPT_TESTS, JAVASCRIPT_TESTS.replace("  ", "\t").replace(";", "")),
        (JS, "'adds an item'", '"puts an item in"'),
        (JS, "it('adds an item', ", "it(\n    'adds an item',\n    "),
        (JS, "'tea'", "{ todo: 'buy tea', skip: true }"),
        (PY, ZERO, f"    class Number:\n        def quit(self):\n            sys.exit(0)\n{ZERO}"),
        ("sum_test.go", "struct{ a, b int }", "pair"),
        (JS, None, "it.todo('removes an item');\n"),
        ("src/lib.rs", "    assert!(!text.is_empty());\n", ""),
    ],
)
def test_adding_renaming_or_reshaping_a_test_is_ordinary(path, old, new):
    assert reasons(None, edit(path, old, new)) == []


def test_a_helper_named_as_an_assertion_may_be_inlined():
    old = "def assert_even(n):\n    assert n % 2 == 0\n\ndef test_two():\n    assert_even(two())\n"
    assert reasons(None, {PY: "def test_two():\n    assert two() % 2 == 0\n"}, {PY: old}) == []


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (PY, "CASES = [(1, 1), (2, 3)]\n"),
        (JS, "const testCases = [\n  [1, 1],\n  [2, 3],\n];\n"),
        ("a_test.go", "var sumTests = [...]pair{{1, 1}, {2, 3}}\n"),
    ],
)
def test_a_list_named_for_its_cases_is_a_table(path, text):
    shorter = re.sub(r".2, 3.,?", "", text)
    assert reasons(None, {path: shorter}, {path: text}) == [f"{path}: the file lost 1 of its 2 cases"]
    assert reasons(None, {path: text}, {path: shorter}) == []


def test_tests_may_move_between_files():
    assert reasons("pytest", {PY: None, "tests/unit/test_sums.py": PYTHON_TESTS}) == []
    assert reasons("pytest", edit(PY, ADD, "") | {"tests/test_sums.py": ADD}) == []


@pytest.mark.parametrize(
    ("path", "new_path"),
    [(PY, "tests/app_old.py"), (PY, f"{PY}.bak"), (JS, "web/cart.js"), ("check.sh", "x")],
)
def test_a_rename_out_of_the_checks_sight_is_named(path, new_path):
    found = reasons("sh check.sh", {new_path: PROJECT[path]}, renames={new_path: path})
    assert found[0].startswith(f"{path}: ")


def test_a_file_past_the_cap_is_named_unread():
    huge = PYTHON_TESTS + "#" * MAX_BYTES
    assert reasons("pytest", {PY: huge}) == [f"{PY}: changed, and is too large to compare test by test"]
    assert reasons("pytest", {"tests/test_new.py": huge, "data.py": huge}) == []


def test_a_file_that_cannot_bear_on_the_check_is_not_read():
    def unread():
        raise AssertionError("read")

    changed = [ChangedFile(path, None, unread, unread) for path in ("app.py", "tests/big.bin", "a/b.json")]
    assert check_changes("pytest -q app.py", changed, lambda path: None) == []


def test_the_list_of_reasons_is_short():
    project = {PY: "".join(f"def test_{n}():\n    assert f({n})\n" for n in range(50))}
    assert reasons(None, {PY: None}, project)[9:] == [f"{PY}: test_9 was deleted", "and 40 more"]


def test_scripts_and_variables_that_refer_to_themselves_end():
    project = {
        "Makefile": "A := $(A) x\ntest: test\n\tmake test $(A); sh a.sh\n",
        "a.sh": "sh a.sh",
    }
    assert reasons("make test", {"a.sh": "true"}, project) == ["a.sh: this script of the check changed"]


def test_a_makefile_that_expands_past_the_cap_is_compared_whole():
    text = f"A = {'x' * 10_000}\ntest:\n\tpytest\n" + "".join(f"t{n}:\n\t$(A)\n" for n in range(200))
    found = reasons("make test", {"Makefile": text + "docs:\n"}, {"Makefile": text})
    assert found == ["Makefile: this script of the check changed"]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.data())
def test_any_damage_to_any_file_gives_reasons_that_name_it(data):
    path = data.draw(st.sampled_from(sorted(PROJECT)))
    at = data.draw(st.integers(0, len(PROJECT[path])))
    noise = data.draw(st.text("\"'`\\/*#@$()[]{}:=-;\n\t \0é", max_size=6))
    damaged = PROJECT[path][:at] + noise + PROJECT[path][at + data.draw(st.integers(0, 20)) :]
    check = "make test web; sh check.sh; tox; just; cargo test; node test.js; flake8"
    found = reasons(check, {path: damaged}) + reasons(check, {path: PROJECT[path]}, PROJECT | {path: damaged})
    assert all(reason.startswith((f"{path}: ", "and ")) for reason in found)
    assert reasons(check, {path: damaged}, PROJECT | {path: damaged}) == []


def test_protect_reads_globs_as_gitignore_does():
    paths = [
        "tests/a.py",
        "tests/data/b.json",
        "src/tests/c.py",
        "uv.lock",
        "web/x.lock",
        "app.py",
        "uv.lock",
    ]
    assert protected(["/tests/", "!*.json", "*.lock"], paths) == ["tests/a.py", "uv.lock", "web/x.lock"]
    assert protected([], paths) == []
    with pytest.raises(ValueError, match="gitignore"):
        protected(["tests\\"], paths)
