"""The files of a project that has tests in four languages, and many ways to run them."""

PYTHON_TESTS = """\
import pytest

def check_shape(row):
    assert row.width == 3

def test_add():
    assert add(1, 2) == 3
    assert add(0, 0) == 0

@pytest.mark.parametrize("text, value", [("1", 1), ("-1", -1), ("0x10", 16)])
def test_parse(text, value):
    assert parse(text) == value

class TestTable(TestCase):
    def test_rows(self):
        rows = load("people.csv")
        self.assertEqual(len(rows), 2)
        check_shape(rows[0])

    def test_missing(self):
        with pytest.raises(OSError):
            load("nothing.csv")
"""
JAVASCRIPT_TESTS = """\
describe('cart', () => {
  it('adds an item', async () => {
    const cart = await open(/'s cart/);
    expect(cart.add('tea')).toBe(1);
    expect(cart.total).toEqual(250);
  });

  test('starts empty', () => {
    assert.equal(new Cart().size, 0);
  });
});
"""
GO_TESTS = """\
package sum

func TestSum(t *testing.T) {
	for _, c := range []struct{ a, b int }{
		{1, 1},
		{2, 3},
	} {
		if Sum(c.a) != c.b {
			t.Errorf("wrong for %d", c.a)
		}
	}
}
"""
RUST = """\
pub fn first<'a>(text: &'a str) -> &'a str {
    assert!(!text.is_empty());
    &text[..1]
}

#[cfg(test)]
mod tests {
    #[test]
    fn takes_one() {
        assert_eq!(first("abc"), "a");
    }
}
"""
PROJECT = {
    "app.py": "def add(a, b):\n    return a + b\n",
    "tests/test_app.py": PYTHON_TESTS,
    "tests/conftest.py": "import pytest\n",
    "web/cart.test.js": JAVASCRIPT_TESTS,
    "sum_test.go": GO_TESTS,
    "src/lib.rs": RUST,
    "test.js": "assert.equal(pad('a'), ' a')\n",
    "check.sh": '#!/bin/sh\n# All of it.\n"$(dirname "$0")/scripts/lint" && pytest -q\n',
    "scripts/lint": "#!/usr/bin/env bash\nruff check app.py\npython app.py --help\n",
    "scripts/verify.py": "import app\nraise SystemExit(app.add(1, 1) != 2)\n",
    "Makefile": (
        "PYTEST := .venv/bin/pytest -q\nPORT = 80\ninclude more.mk\n\n"
        "test: lint app.py\n\t@$(PYTEST) tests\n\ndocs:\n\tmkdocs build\n\nweb:\n\t$(MAKE) -C web unit\n"
    ),
    "more.mk": "lint:\n\tmypy app.py\n",
    "web/Makefile": "unit:\n\tnpm test\n",
    "justfile": "test:\n    pytest\n\nserve:\n    flask run\n",
    "pyproject.toml": (
        '[project]\ndependencies = ["click"]\n\n[tool.uv]\npackage = true\n\n'
        '[tool.pytest.ini_options]\naddopts = "-q"\nmarkers = ["slow"]\n\n'
        '[tool.ruff.lint]\nselect = ["E", "F"]\n\n[tool.mypy]\nstrict = true\n'
    ),
    "setup.cfg": "[metadata]\nversion = 1\n\n[flake8]\nignore = E1\n",
    "tox.ini": (
        "[tox]\nenvlist = py311\n\n[testenv]\ndeps = pytest\ncommands = pytest {posargs}\n\n"
        "[testenv:docs]\ncommands = mkdocs build\n"
    ),
    "web/package.json": (
        '{"scripts": {"test": "npm run lint && jest", "lint": "eslint . && tsc", "start": "vite",'
        ' "unit": "vitest run"}, "jest": {"roots": ["src"]}, "devDependencies": {"jest": "29"}}'
    ),
    "web/tsconfig.json": '{\n  // Keep it so.\n  "compilerOptions": {"strict": true}\n}\n',
    "web/vite.config.ts": "export default {\n  plugins: [],\n  test: {\n    include: ['src/**'],\n  },\n}\n",
    "ci/mocha.yml": "spec: test\n",
    "Cargo.toml": '[package]\nname = "first"\n\n[dependencies]\nserde = "1"\n',
}
