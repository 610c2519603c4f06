"""`save_target`, `load_target` and `initial_target`."""

import stat

from dsnet_tracker.srv import LoadTarget, SaveTarget
from node_helpers import SCENE, get_box, start_target, track_view

from dsnet_tracker.geometry.boxes import compute_iou
from dsnet_tracker.simulation.scene import PASSER_BY_LOOKS, Thing


def test_saved_target_is_found_by_new_node(start_harness, tmp_path):
    parameters = {"target_directory": str(tmp_path / "targets"), "target_height": 1.7}
    with start_harness(parameters) as harness:

        def save_target(**fields):
            return harness.call_service("save_target", SaveTarget, **fields)

        assert "no target is followed" in save_target(name="operator").message
        target_id = start_target(harness)
        assert save_target(name="operator").success
        assert "set overwrite" in save_target(name="operator").message
        assert save_target(name="operator", id=target_id, overwrite=True).success
        assert "target name" in save_target(name="../outside").message
        assert not harness.set_parameter("target_directory", str(tmp_path)).successful
        assert "no target file" in harness.call_service("load_target", LoadTarget, name="x").message
        assert harness.call_service("load_target", LoadTarget, name="operator").id == target_id + 1
    (path,) = (path for path in tmp_path.rglob("*") if path.is_file())
    assert path.name == "operator.safetensors" and stat.S_IMODE(path.stat().st_mode) == 0o600
    with start_harness(
        parameters | {"initial_target": "operator", "give_up_after": 0.0}
    ) as harness:
        passer_by = Thing(4, 0.5, PASSER_BY_LOOKS[0])
        (target,) = track_view(harness, SCENE.render([passer_by]))
        assert (target.state, get_box(target)) == (target.LOST, (0, 0, 0, 0))
        rendered = SCENE.render([passer_by, Thing(4.5, -1)])
        harness.wait_until(lambda: track_view(harness, rendered)[0].has_pose)
        assert compute_iou(get_box(*track_view(harness, rendered)), rendered.box) > 0.6
