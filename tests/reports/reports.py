"""Reading a report, and making runs with chosen contents to report on."""

import base64
import json
import shutil
from xml.etree import ElementTree

from pydantic import TypeAdapter

from lfan.checkpoint.run_folder import Run
from lfan.data.formats.records import as_prediction_list
from lfan.data.manifest import Manifest
from lfan.evaluation.opening import Setup
from lfan.evaluation.scoring import scored
from lfan.io.files import write_json
from tests.builders import dataset_of

DATA = 'type="application/json">'


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def data_of(report):
    return json.loads(report.read_text().split(DATA)[1].split("</script>")[0])


def pictured(report):
    return {video for video, view in data_of(report)["views"] if "picture" in view["frames"][0]}


def chart_texts(chart):
    picture = ElementTree.fromstring(base64.b64decode(chart.get_attribute("src").partition(",")[2]))
    return [each.text for each in picture.findall(".//{*}text")]


def overflows_a_phone(page):
    page.set_viewport_size({"width": 320, "height": 700})
    return page.evaluate("document.documentElement.scrollWidth") > 320


def with_clips(report, captions, file):
    """A copy of a run's report that lists these captions, by id. Each scores less than the one before."""
    clips = [{"id": id, "caption": text, "score": -at} for at, (id, text) in enumerate(captions.items())]
    data = {"sides": [{"clips": clips}], "references": [[id, ["a zebra"]] for id in captions], "views": []}
    before, after = report.read_text().split(DATA)
    file.write_text(before + DATA + json.dumps(data) + after[after.index("</script>") :])
    return file


def edit_json(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def edit_references(annotations, split, change):
    rows = [json.loads(line) for line in annotations.read_text().splitlines()]
    rows = [row | {"captions": change(row)} if row["split"] == split else row for row in rows]
    annotations.write_text("\n".join(map(json.dumps, rows)))


def own_copy(run, drawn, folder):
    """A run and its data, copied so that a test may change either. Gives the two folders."""
    copy, data = shutil.copytree(run, folder / "run"), shutil.copytree(drawn, folder / "data")
    store = Run(copy).settings()["data"]["store"]
    own_store = shutil.copytree(store, folder / "store")
    config = (copy / "config.yaml").read_text().replace(str(drawn), str(data))
    (copy / "config.yaml").write_text(config.replace(store, str(own_store)))
    return copy, data


def rescore(folder, test_captions):
    """As if the run had written these captions, and had been scored on today's data and config."""
    run, dataset = Run(folder), dataset_of(folder, "train", "validation", "test")
    captions, scoring = run.captions("validation") | test_captions, Setup.of_run(run).scoring
    write_json(run.videos, TypeAdapter(Manifest).dump_python(dataset))
    write_json(run.predictions("test"), as_prediction_list(test_captions))
    scores = {
        split: scored(captions, dataset, split, scoring, False).scores for split in ("validation", "test")
    }
    write_json(run.metrics, scores)
    run.write_header(run.header() | {"verdict": ""})
