"""Data sets on disk, and the command in the wheel."""

import json
import shutil
import subprocess

import pytest
from support import CLEAN, QUERY, REFERENCE, WHEEL_COMMAND, command_rows, run_python

import priqa


def test_rows_and_files_are_the_commands(engine, views, tmp_path):
    calls, out = [], tmp_path / "out"
    rows = priqa.score_files(
        engine,
        views,
        [REFERENCE],
        output_dir=out,
        masks="colmap",
        keep=70,
        rois=[(0, 0, 20, 10)],
        report=tmp_path / "report.html",
        progress=lambda *counts: calls.append(counts),
    )
    options = ["--masks", "colmap", "--keep", 70, "--roi", "0,0,20,10", "-o", tmp_path / "own"]
    assert rows == command_rows(views, "-r", REFERENCE, *options, code=3)
    assert [row["status"] for row in rows] == ["ok", "ok", "ok", "error"]
    assert calls == sorted(set(calls)) and calls[-1] == (4, 4)
    assert (out / rows[0]["mask"]).read_bytes() == (tmp_path / "own" / rows[0]["mask"]).read_bytes()
    assert (tmp_path / "report.html").is_file()


def test_an_export_takes_the_commands_options(engine, tmp_path):
    settings = {"masks": "brush", "soft": True, "background": "white", "valid": CLEAN}
    for least, names in [(0.1, ["query.png", "reference.png"]), (1, ["reference.png"])]:
        with pytest.warns(UserWarning, match="no cameras"):
            rows = priqa.score_files(engine, QUERY, REFERENCE, export=tmp_path, export_above=least, **settings)
        assert sorted(file.name for file in (tmp_path / "masks").iterdir()) == names
    assert rows[0]["score"] == command_rows(QUERY, "-r", REFERENCE, "--valid", CLEAN)[0]["score"]
    assert priqa.score_files(engine, REFERENCE, REFERENCE, allow_copies=True)[0]["near_copy"]
    with pytest.raises(priqa.Error, match="cameras"):
        priqa.score_files(engine, QUERY, REFERENCE, export=tmp_path, undistort=True)


def test_shards_merge_and_rank_as_one_run(engine, views, tmp_path):
    whole, out = priqa.score_files(engine, views, REFERENCE), tmp_path / "out"
    parts = [priqa.score_files(engine, views, REFERENCE, output_dir=out, shard=f"{i}/2") for i in range(2)]
    assert priqa.merge(out) == whole
    assert priqa.rank(sorted(parts[0] + parts[1], key=lambda row: row["index"])) == whole


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"masks": "nonsense", "export": "set"}, "nerfstudio"),
        ({"keep": float("nan")}, "keep"),
        ({"rois": [1, 2, 3, 4]}, "rois"),
        ({"shard": "2/2"}, "shard"),
        ({"resume": True}, "output_dir"),
        ({"colour": 1}, "no setting 'colour'"),
        ({"workers": 0}, "threads"),
    ],
)
def test_bad_options_are_named(engine, options, phrase):
    with pytest.raises(priqa.Error, match=phrase):
        priqa.score_files(engine, QUERY, REFERENCE, **options)


def test_an_unreadable_reference_is_a_warning(engine, views):
    with pytest.warns(UserWarning, match="text.png"):
        assert priqa.score_files(engine, QUERY, [REFERENCE, views / "b/text.png"])[0]["status"] == "ok"


def test_ctrl_c_keeps_what_is_finished(tmp_path):
    for index in range(400):
        (tmp_path / f"{index}.png").symlink_to(QUERY)
    printed = run_python(f"""
        import os, signal, threading, priqa
        signal.signal(signal.SIGINT, signal.default_int_handler)
        out = {str(tmp_path / "out")!r}
        interrupt = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
        def progress(done, total):
            if interrupt.ident is None:
                interrupt.start()
        try:
            priqa.score_files(priqa.Engine(threads=1), {str(tmp_path)!r}, REFERENCE, output_dir=out, progress=progress)
        except KeyboardInterrupt:
            print(len(os.listdir(out + "/heatmap")))
    """)
    assert 0 < int(printed) < 400


def test_a_child_that_is_forked_in_mid_run_refuses_clearly():
    printed = run_python("""
        import os, signal, priqa
        engine = priqa.Engine(threads=2)
        def fork(done, total):
            if os.fork() == 0:
                signal.alarm(60)
                try:
                    engine.prepare(REFERENCE)
                except priqa.Error as error:
                    print(error, flush=True)
                os._exit(0)
            os.wait()
        priqa.score_files(engine, QUERY, REFERENCE, progress=fork)
    """)
    assert "forked while priqa was scoring files" in printed


def test_the_wheel_installs_the_command(result):
    run = subprocess.run(
        [WHEEL_COMMAND, "score", QUERY, "-r", REFERENCE, "--fail-below", "1"], check=False, capture_output=True
    )
    assert run.returncode == 1 and f"{result.score:.3f}".encode() in run.stdout


def test_methods_compare_as_in_the_command(engine, tmp_path):
    for method, image in [("clean", CLEAN), ("smeared", QUERY)]:
        (tmp_path / method).mkdir()
        for view in "ab":
            shutil.copy(image, tmp_path / method / f"{view}.png")
    folders = [tmp_path / "clean", tmp_path / "smeared"]
    (folders[0] / "c.png").write_text("text")
    with pytest.warns(UserWarning, match="c.png"):
        methods = priqa.compare(engine, folders, REFERENCE, truth=CLEAN)
    command = [WHEEL_COMMAND, "compare", *folders, "-r", REFERENCE, "--truth", CLEAN, "--format", "jsonl"]
    lines = subprocess.run(command, check=False, capture_output=True).stdout.splitlines()
    assert methods == list(map(json.loads, lines))
    assert methods[0]["ssim"] == 1 and methods[1]["interval"][1] < 0


def test_a_capture_is_scored_against_itself(engine):
    rows = priqa.score_files(engine, [CLEAN, REFERENCE], [CLEAN, REFERENCE], leave_one_out=True)
    assert [row["reference"] for row in rows] == [str(REFERENCE), str(CLEAN)]
