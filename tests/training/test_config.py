from pathlib import Path
from typing import get_args

import pytest

import lfan
from lfan.config.changes import Occasion, forbidden_changes
from lfan.config.loading import load_yaml
from lfan.features.recipe import Recipe
from lfan.runtime.errors import LfanError
from lfan.training.config import TrainingConfig
from lfan.training.experiment import Experiment
from lfan.training.optimisation import share_of_rate
from tests.builders import write_yaml

ROOT = Path(__file__).parents[2]
RECIPES = sorted([*ROOT.glob("features/recipes/*.yaml"), *ROOT.glob("lfan/config/recipes/*.yaml")])
QUICKSTART = ROOT / "experiments/quickstart.yaml"
EXPERIMENTS = [
    path for path in sorted(ROOT.glob("experiments/**/*.yaml")) if path.parent.name not in ("base", "sweeps")
]


@pytest.mark.parametrize("path", EXPERIMENTS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_shipped_experiments_survive_being_saved(path, tmp_path):
    experiment = Experiment.load(path)
    assert Experiment.load(write_yaml(tmp_path / "saved.yaml", experiment.plain())) == experiment


@pytest.mark.parametrize("path", RECIPES, ids=lambda path: path.stem)
def test_shipped_recipes_ask_for_real_weights(path):
    streams = Recipe.parse(load_yaml(path), path).plain()["streams"]
    assert {stream.get("weights", "pretrained") for stream in streams.values()} == {"pretrained"}


def test_bases_merge_in_order_under_the_overrides(tmp_path):
    write_yaml(tmp_path / "bases/one.yaml", {"a": {"x": 1, "y": 1, "z": 1}})
    write_yaml(tmp_path / "bases/two.yaml", {"base": "one.yaml", "a": {"y": 2}})
    top = write_yaml(tmp_path / "top.yaml", {"base": "bases/two.yaml", "b": [1]})
    assert load_yaml(top, ["a.z=3", "b=[2, 3]"]) == {"a": {"x": 1, "y": 2, "z": 3}, "b": [2, 3]}


def test_overrides_reach_into_the_recipe_and_another_recipe_replaces_it():
    other = ROOT / "lfan/config/recipes/xclip.yaml"
    recipe = Experiment.load(QUICKSTART, [f"recipe={other}", "recipe.frames=2"]).recipe
    assert (recipe.frames, list(recipe.streams)) == (2, ["motion"])


def test_another_type_drops_the_old_types_settings():
    for overrides in (["graph.type=gat", "graph.heads=2"], ["graph=gat", "graph.heads=2"]):
        graph = Experiment.load(
            QUICKSTART, [f"model.encoder.{item}" for item in overrides]
        ).model.encoder.graph
        assert graph.plain() == {"type": "gat", "layers": 1, "heads": 2}


@pytest.mark.parametrize(
    ("settings", "weight"),
    [
        ("{}", 0.5),
        ("{variant: paper}", 0.01),
        ("{variant: official}", 0.01),
        ("{variant: paper, weight: 2}", 2),
    ],
)
def test_signcls_weight_suits_its_variant(settings, weight):
    experiment = Experiment.load(QUICKSTART, [f"objectives.signcl={settings}"])
    assert experiment.plain()["objectives"]["signcl"]["weight"] == weight


def test_exponents_are_numbers():
    assert Experiment.load(QUICKSTART, ["training.lr=1e-4"]).training.lr == 0.0001


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("training.epoch=3", "training: unknown key 'epoch'. Did you mean 'epochs'"),
        ("model.encoder.graph.widht=3", "model.encoder.graph: .*Did you mean 'width'"),
        ("model.encoder.type=lfn", "Did you mean 'lfan'"),
        ("model.encoder=null", "model.encoder"),
        ("model.decoder.language_cell=rnn", "language_cell: .*'lstm' or 'gru'"),
        ("training.lr=-1", "training.lr: .*greater than 0"),
        ("training.patience=true", "'patience' is not a switch"),
        ("recipe.streams.Big/Name=difference", "recipe.streams"),
        ("data.annotations=a.csv", "not both"),
        ("seed", "key.path=value"),
        ("seed=[", "not valid YAML"),
    ],
)
def test_a_mistake_is_named(override, message):
    with pytest.raises(LfanError, match=message):
        Experiment.load(QUICKSTART, [override])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("base: a.yaml", "cycle"),
        ("base: b.yaml", "b.yaml"),
        ("seed: 1\nseed: 2", "set twice"),
        ("- 1", "key: value"),
    ],
)
def test_an_unsound_file_is_refused(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(LfanError, match=message):
        load_yaml(tmp_path / "a.yaml")


def test_schedules():
    assert [1e-4 * share_of_rate(TrainingConfig(), step, 10) for step in (0, 49, 50, 100)] == [
        1e-4,
        1e-4,
        5e-5,
        2.5e-5,
    ]
    linear = TrainingConfig(epochs=2, lr=1, schedule="linear", warmup=0.34)
    assert [share_of_rate(linear, step, 3) for step in range(6)] == [0.5, 1, 1, 0.75, 0.5, 0.25]


@pytest.mark.parametrize(("encoder", "graph"), [("baseline", None), ("gcn", "gcn"), ("gat", "gat")])
def test_an_encoder_named_over_lfan_gets_its_own_graph(encoder, graph):
    chosen = Experiment.load(QUICKSTART, [f"model.encoder.type={encoder}"]).model.encoder
    assert (chosen.graph and chosen.graph.type, chosen.fusion) == (graph, False)
    with pytest.raises(LfanError, match=r"encoder\.graph"):
        Experiment.load(QUICKSTART, [f"model.encoder.type={encoder}", "model.encoder.graph=dyreg"])


def test_a_file_for_each_split_replaces_a_single_file():
    overrides = ["data.annotations={train: a.csv}", "text.max_tokens=40"]
    experiment = Experiment.load(ROOT / "experiments/msrvtt-mini/lfan.yaml", overrides)
    assert (experiment.data.annotations, experiment.search.max_tokens) == ({"train": "a.csv"}, 40)


def test_packaged_files_have_names_which_a_file_of_that_name_overrides(tmp_path):
    mine = write_yaml(tmp_path / "mine.yaml", {"base": "lfan-small", "recipe": "xclip"})
    (tmp_path / "xclip").mkdir()  # such as a store
    assert (load_yaml(mine)["recipe"]["frames"], load_yaml(mine)["model"]["encoder"]["width"]) == (16, 128)
    write_yaml(tmp_path / "lfan-small", {"seed": 7})
    assert list(load_yaml(mine)) == ["seed", "recipe"]
    with pytest.raises(LfanError, match=r"lfan-smal is neither a file nor.*lfan-small"):
        load_yaml({"base": "lfan-smal"})


def test_a_dictionary_is_an_experiment_and_is_left_as_it_was(experiment, trained, tmp_path):
    settings = {"base": experiment, "training": {"workers": 0}}
    assert lfan.train(settings, out=tmp_path, meteor=False).test == trained.test
    assert settings == {"base": experiment, "training": {"workers": 0}}
    with pytest.raises(LfanError, match="Give `out`"):
        lfan.train(settings)
    with pytest.raises(LfanError, match="may hold only"):
        lfan.train({"seed": object()}, out=tmp_path)


@pytest.mark.parametrize(
    ("override", "occasions"),
    [
        ("device=cpu", {"resume", "sweep"}),
        ("data.store=s", {"resume", "sweep"}),
        ("data.split_seed=3", set()),
        ("training.evaluation_batch=3", {"resume", "sweep"}),
        ("training.epochs=99", {"resume"}),
        ("search.beam=9", set()),
        ("training.lr=1", set()),
        ("objectives.signcl={}", set()),
    ],
)
def test_when_a_setting_may_change(override, occasions):
    old, new = Experiment.load(QUICKSTART), Experiment.load(QUICKSTART, [override])
    assert {each for each in get_args(Occasion) if not forbidden_changes(old, new, each)} == occasions
