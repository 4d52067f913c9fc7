"""Damage to a results folder, changes beside it, and outputs that would destroy an input."""

import json
import re
import shutil

import pytest
from harness import ROOT, run, write_model

RELEASED = ROOT / "tests/fixtures/format_2"


def contents_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def keep_lines(path, count):
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:count]))


@pytest.mark.parametrize("part", ["traces", "judged"])
@pytest.mark.parametrize("ending", ["continue", "stop"])
def test_a_shortened_file_is_refused_by_report_and_made_again(study, tmp_path, part, ending):
    judge, out = write_model(tmp_path / "judge", seed=1), tmp_path / "out"
    path = study(judge=str(judge), end_of_text=ending, seeds=[1], samplers=[{"name": "a"}])
    run("experiment", path, "--out", out)
    whole = contents_of(out)
    files = sorted((out / part).iterdir())
    assert len(files) == 3, "two runs, and a reference"
    for file in files:
        keep_lines(file, 7)
        assert f"{file.name}: the trace is damaged" in run("report", out, status=2).stderr
        run("experiment", path, "--out", out)
        assert contents_of(out) == whole


def test_a_shortened_pilot_is_made_again(study, tmp_path):
    path = study(samplers=[{"name": "p", "match": {"key": "top_p", "cross_entropy": [3]}}])
    first, second = tmp_path / "first", tmp_path / "second"
    run("experiment", path, "--out", first)
    # As if the study had been stopped during its search.
    shutil.copytree(first, second, ignore=shutil.ignore_patterns("traces"))
    manifest = json.loads((second / "study.json").read_text())
    manifest["arms"][0]["swept"][-1][1] = ""
    (second / "study.json").write_text(json.dumps(manifest))
    for pilot in (second / "pilots").iterdir():
        keep_lines(pilot, 2)
    run("experiment", path, "--out", second)
    assert (second / "runs.csv").read_bytes() == (first / "runs.csv").read_bytes()


@pytest.mark.parametrize("role", ["models", "judge"])
@pytest.mark.parametrize(
    ("file", "old", "new"),
    [("tokenizer.json", ', ["th", "e"]', ""), ("config.json", '"n_head": 4', '"n_head": 2')],
)
def test_a_model_whose_files_have_changed_is_refused(study, tiny, tmp_path, role, file, old, new):
    model, out = shutil.copytree(tiny, tmp_path / "model"), tmp_path / "out"
    run("experiment", study(**{role: str(model)}), "--out", out)
    (model / "README.md").write_text("Notes are no part of a model.")
    run("experiment", study(**{role: str(model)}, seeds=[1, 2, 3, 4]), "--out", out)
    kept = contents_of(out)
    (model / file).write_text((model / file).read_text().replace(old, new))
    grown = study(**{role: str(model)}, seeds=[1, 2, 3, 4, 5])
    assert "have changed since" in run("experiment", grown, "--out", out, status=2).stderr
    assert contents_of(out) == kept


def test_half_written_files_and_outdated_figures_are_removed(study, tmp_path):
    out = tmp_path / "out"
    run("experiment", study(), "--out", out)
    left = [out / "runs.csv.123.partial", out / "traces/0123.jsonl.123.partial"]
    mine = [out / "notes.partial", out / "figures/mine.pdf"]
    for path in left + mine:
        path.write_text("x")
    run("experiment", study(seeds=[1, 2, 3, 4]), "--out", out, env={"PATH": str(tmp_path)})
    assert not any(path.exists() for path in left) and mine[0].exists()
    assert list((out / "figures").iterdir()) == [mine[1]]


@pytest.mark.parametrize(
    "arguments",
    [
        "score story.txt --trace story.txt",
        "score story.txt --trace link.txt",
        "generate --prompt-file story.txt --trace ./story.txt",
        "generate -p a --config mine.yaml --save-logits mine.yaml",
        "generate -p a --trace both --save-logits both",
        "generate -p a --trace model/config.json",
    ],
)
def test_an_output_may_not_be_an_input(tiny, tmp_path, arguments):
    shutil.copytree(tiny, tmp_path / "model")
    (tmp_path / "story.txt").write_text("the cat")
    (tmp_path / "link.txt").symlink_to("story.txt")
    (tmp_path / "mine.yaml").write_text("top_k: 3")
    before = contents_of(tmp_path)
    done = run(*arguments.split(), "-m", "model", cwd=tmp_path, status=2)
    assert re.search("would overwrite|two outputs", done.stderr) and contents_of(tmp_path) == before


def test_nor_may_a_study_or_a_rating_sheet_overwrite_what_it_reads(study, tmp_path):
    out = tmp_path / "out"
    run("experiment", study(), "--out", out)
    before = contents_of(out)
    run("rate", out, "--out", out / "study.json", status=2)
    asked = study(prompts="out/texts.jsonl", columns={"prompt": "sampler"})
    assert "texts.jsonl" in run("experiment", asked, "--out", out, status=2).stderr
    assert contents_of(out) == before


class EarlierStudy:
    """A copy of a folder that tauloop 0.1.0 made, when the loop guard was at its first tuning."""

    def __init__(self, name, tiny, tmp_path):
        self.out = shutil.copytree(RELEASED / name, tmp_path / "out")
        (self.out / ".lock").touch()
        self.home = shutil.copytree(RELEASED / "presets", tmp_path / "home")
        (self.home / "tiny").symlink_to(tiny)
        # With the presets as they were, these tests do not depend on what they have become.
        self.text = (self.out / "study.copy.yaml").read_text()
        self.text = re.sub("config: (balanced|precise)", r"config: \1.yaml", self.text)

    def edit(self, old, new):
        assert old in self.text
        self.text = self.text.replace(old, new)

    def run(self, *flags, status=0):
        (self.home / "study.yaml").write_text(self.text)
        asked = ["experiment", "study.yaml", "--out", self.out, *flags]
        return run(*asked, cwd=self.home, status=status).stderr

    def refusal(self, *flags):
        before = contents_of(self.out)
        message = self.run(*flags, status=2)
        assert contents_of(self.out) == before and "choose another --out" in message
        return message

    def runs(self):
        parts = [contents_of(self.out / part) for part in ("traces", "pilots", "judged")]
        return {path: content for part in parts for path, content in part.items()}

    def manifest(self):
        return json.loads((self.out / "study.json").read_text())

    def write(self, manifest):
        (self.out / "study.json").write_text(json.dumps(manifest))

    def tunings(self):
        return {arm["label"]: arm["tunings"] for arm in self.manifest()["arms"]}

    def traces_of(self, sampler):
        manifest = self.manifest()
        runs = [r for r in manifest["runs"] if manifest["arms"][r["arm"]]["sampler"] == sampler]
        return [self.out / f"traces/{each['id']}.jsonl" for each in runs]


@pytest.fixture
def earlier(tiny, tmp_path):
    return EarlierStudy("results", tiny, tmp_path)


def test_an_earlier_study_with_nothing_missing_keeps_its_runs_version_and_tunings(earlier):
    runs = earlier.runs()
    for _ in range(2):
        assert "13 runs, of which 0 were new" in earlier.run()
        manifest, tunings = earlier.manifest(), earlier.tunings()
        assert (manifest["format"], manifest["version"]) == (2, "0.1.0")
        assert manifest["earlier_versions"] == [] and earlier.runs() == runs
        assert tunings["balanced"] == dict.fromkeys(
            ["cruise", "keep_quotes", "loop_guard", "tau (auto or a band)"], 1
        )
        assert tunings["precise"] == {"loop_guard": 1} and tunings["mirostat"] == {}


def test_its_samplers_with_no_retuned_part_grow_and_any_may_be_judged(earlier):
    runs, version = earlier.runs(), run("--version").stdout.split()[1]
    earlier.text += "judge: tiny\n"
    for name in ("mirostat", "matched"):
        earlier.edit(f"name: {name},", f"name: {name}, seeds: [1, 2],")
    for new in (2, 0):
        assert f"15 runs, of which {new} were new" in earlier.run()
        assert earlier.runs().items() > runs.items() and earlier.manifest()["format"] == 2
        page = (earlier.out / "report.html").read_text()
        assert f"Made by tauloop 0.1.0 and {version} with" in page and "retuned" not in page


def test_cruise_grows_for_as_long_as_a_new_study_has_the_same_tunings(earlier):
    earlier.text += "  - {name: new, config: {keep_quotes: true, controller: {type: cruise}}}\n"
    earlier.run()
    earlier.edit("name: cruise,", "name: cruise, seeds: [1, 2],")
    if earlier.tunings()["new"] == {"cruise": 1, "keep_quotes": 1}:
        assert "of which 1 were new" in earlier.run()
    else:
        assert "'cruise' under tuning 1" in earlier.refusal()


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
@pytest.mark.parametrize("name", ["balanced", "precise", "steered", "stopped", "matched_guard"])
def test_a_sampler_of_an_earlier_tuning_does_not_grow(earlier, name, flags):
    earlier.edit(f"name: {name},", f"name: {name}, seeds: [1, 2],")
    assert re.search(f"'{name}.*' under tuning 1 of ", earlier.refusal(*flags))


def test_nor_is_its_damaged_trace_made_again(earlier):
    keep_lines(earlier.traces_of("steered")[0], 7)
    message = earlier.refusal()
    assert "'steered' under tuning 1 of loop_guard" in message and "made again" not in message


@pytest.mark.parametrize("stopped", ["during the search", "after the search"])
def test_nor_does_its_match_go_on(earlier, stopped):
    earlier.traces_of("matched_guard")[0].unlink()
    if stopped == "during the search":
        manifest = earlier.manifest()
        arm = next(arm for arm in manifest["arms"] if arm["sampler"] == "matched_guard")
        arm["swept"][-1][1] = ""
        earlier.write(manifest)
    else:
        shutil.rmtree(earlier.out / "pilots")
    assert "'matched_guard at 2 bits' under tuning 1 of loop_guard" in earlier.refusal()


@pytest.mark.parametrize(("config", "new_pilots"), [("{}", 0), ("{loop_guard: {}}", 5)])
def test_a_new_match_shares_only_the_pilots_of_its_own_tuning(earlier, config, new_pilots):
    pilots = contents_of(earlier.out / "pilots")
    match = "{key: top_p, cross_entropy: 2, pilots: 1}"
    earlier.text += f"  - {{name: new, config: {config}, match: {match}, tokens: 4}}\n"
    earlier.run()
    now = contents_of(earlier.out / "pilots")
    assert now.items() >= pilots.items() and len(now) == len(pilots) + new_pilots


def test_a_new_sampler_is_added_under_this_tuning_and_the_report_says_so(earlier):
    runs = earlier.runs()
    earlier.text += "  - {name: new, config: precise.yaml}\n"
    warnings = earlier.run()
    tuning = earlier.tunings()["new"]["loop_guard"]
    assert tuning > 1 and earlier.tunings()["precise"] == {"loop_guard": 1}
    assert earlier.runs().items() > runs.items()
    assert earlier.manifest()["format"] == 3, "tauloop 0.1.0 would add its own runs to 'new'"
    assert re.search(f"warning: loop_guard was retuned.*tuning {tuning} made 'new'", warnings)
    # Of the three lengths, only the new sampler's has both tunings in its table.
    said = f"tuning 1 made 'balanced' and 'precise'; tuning {tuning} made 'new'."
    ranking = (earlier.out / "tables/ranking.md").read_text()
    assert said in ranking and ranking.count("retuned") == 1
    assert "loop_guard was retuned" in (earlier.out / "report.html").read_text()

    earlier.edit("name: new,", "name: new, seeds: [1, 2],")
    assert "of which 1 were new" in earlier.run()
    earlier.edit("name: precise,", "name: precise, seeds: [1, 2],")
    assert "'precise' under tuning 1 of loop_guard" in earlier.refusal()


def test_a_stopped_study_goes_on_without_the_missing_runs_of_an_earlier_tuning(tiny, tmp_path):
    earlier = EarlierStudy("half_finished", tiny, tmp_path)
    assert "'begun' under tuning 1 of loop_guard" in earlier.refusal()
    earlier.edit("name: begun,", "name: begun, seeds: [1],")
    assert "5 runs, of which 3 were new" in earlier.run()
    tunings = earlier.tunings()
    assert tunings["begun"] == {"loop_guard": 1} and tunings["waiting"]["loop_guard"] > 1


@pytest.mark.parametrize("part", ["loop_guard", "a_later_part"])
def test_a_sampler_of_a_later_tuning_does_not_grow_either(study, tmp_path, part):
    out, samplers = tmp_path / "out", [{"name": "a", "config": {"loop_guard": {}}}]
    run("experiment", study(samplers=samplers, seeds=[1]), "--out", out)
    manifest = json.loads((out / "study.json").read_text())
    manifest["arms"][0]["tunings"][part] = 99
    (out / "study.json").write_text(json.dumps(manifest))
    done = run("experiment", study(samplers=samplers), "--out", out, status=2)
    assert f"'a' under tuning 99 of {part}" in done.stderr


@pytest.mark.parametrize(
    "settings",
    [
        "{temperature: 0.1, loop_guard: {}}",
        "{temperature: 0, loop_guard: {patience: 60}}",
        "{temperature: 0, loop_guard: {}, keep_quotes: true}",
        "{temperature: 0}",
    ],
)
def test_a_preset_whose_settings_have_changed_neither_mixes_nor_loses_runs(earlier, settings):
    (earlier.home / "precise.yaml").write_text(settings)
    message = earlier.refusal()
    assert "'precise'" in message and "preset may also have changed since tauloop 0.1.0" in message
