"""The dashboard's files, joined. `tests/browser` runs what comes of it."""

import re
from graphlib import CycleError

import pytest

from depute_worker.faces.web import bundles
from depute_worker.faces.web.dashboard import STATIC


def script_of(folder, **modules):
    for name, source in modules.items():
        (folder / f"{name}.js").write_text(source)
    return bundles.script(folder)


def test_a_module_comes_after_what_it_imports(tmp_path):
    script = script_of(tmp_path, a='import { one as two } from "./b.js";\n', b="export const one = 1;\n")
    assert script.index("const one = 1;") < script.index('const { one: two } = modules["b.js"];')


def test_what_would_behave_otherwise_than_modules_do_is_refused(tmp_path):
    with pytest.raises(ImportError, match="one"):
        script_of(tmp_path, a='import { one } from "./b.js";\n', b="export let one = 1;\n")
    with pytest.raises(CycleError):
        script_of(tmp_path, b='import {} from "./a.js";\nexport const one = 1;\n')


def test_the_dashboard_has_nothing_that_is_left_out():
    assert not re.findall(r"(?m)^(?:import|export)\b.*|\bimport\(.*", bundles.script(STATIC / "js"))
    assert set(bundles.SHEETS) == {file.stem for file in STATIC.glob("css/*")}


@pytest.mark.parametrize("path", ["/dashboard.js", "/dashboard.css"])
def test_a_browser_that_has_them_is_not_sent_them_again(web, path):
    tag = web.stranger.get(path).raise_for_status().headers["ETag"]
    assert web.stranger.get(path, headers={"If-None-Match": tag}).status_code == 304
