import subprocess
import sys

import pytest

from seuil.presentation import svg

CHART = {"data": {"values": [{}]}, "mark": "text", "encoding": {"text": {"value": "é"}}}


@pytest.fixture
def processes(monkeypatch):
    """The processes that are started, as in a new command on three cores: two draw."""
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(svg, "workers", lambda: 3)
    monkeypatch.setattr(svg, "sys", type("sys", (), {"modules": {}, "executable": sys.executable}))
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: started.append(popen(*a, **k)) or started[-1]
    )
    return started


@pytest.mark.slow
def test_a_page_is_the_same_when_other_processes_draw_it(processes, monkeypatch, tmp_path):
    from seuil import dvf

    study = dvf.study(dvf.simulate(tmp_path, sales=1500))
    expected = study.report().html
    monkeypatch.setattr(svg, "_draw", None)
    with svg.background_drawing():
        assert study.report().html == expected
    assert [process.poll() is not None for process in processes] == [True, True]


def test_a_chart_is_still_drawn_if_the_processes_die(processes):
    with svg.background_drawing():
        for process in processes:
            process.kill()
        assert all(">é<" in svg.start_svg(CHART)() for _ in range(3))
