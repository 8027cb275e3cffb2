import numpy as np
import pytest
import torch
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut, cross_val_predict
from sklearn.svm import SVC

from mutoscope.errors import UserError
from mutoscope.metrics import LeaveOneOutSVM
from mutoscope.metrics.svm import fit_and_leave_out, penalty_from_spread
from mutoscope.nets.classifier import voted_scores


def nearly_parallel(videos=60, classes=5, apart=0.25, seed=0):
    random = np.random.default_rng(seed)
    labels = np.arange(videos) % classes
    features = 30 + apart * random.normal(size=(classes, 24))[labels] + random.normal(size=(videos, 24))
    return features / np.linalg.norm(features, axis=1, keepdims=True), labels


def computed(features, labels, groups=None, **options):
    metric = LeaveOneOutSVM(**options)
    metric.update(torch.tensor(features), torch.tensor(labels), None if groups is None else torch.tensor(groups))
    return float(metric.compute()), metric.predictions.numpy()


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("penalty", [1, 300, 10_000])
@pytest.mark.parametrize("grouped", [False, True])
def test_predictions_are_scikit_learns(classes, penalty, grouped):
    features, labels = nearly_parallel(classes=classes)
    labels, groups = 10 * labels - 7, np.arange(60) // 7 if grouped else None
    folds = LeaveOneGroupOut() if grouped else LeaveOneOut()
    expected = cross_val_predict(SVC(kernel="linear", C=penalty), features, labels, groups=groups, cv=folds)
    accuracy, predictions = computed(features, labels, groups, C=penalty)
    assert predictions.tolist() == expected.tolist()
    assert accuracy == pytest.approx((expected == labels).mean())


def test_a_class_of_one_video_is_never_predicted_for_it():
    features, labels = nearly_parallel(30, 3)
    labels[4] = 3
    expected = cross_val_predict(SVC(kernel="linear", C=500), features, labels, cv=LeaveOneOut())
    assert computed(features, labels, C=500)[1].tolist() == expected.tolist()


def test_the_default_penalty_follows_the_features_scale():
    features, labels = nearly_parallel(apart=1.5)
    assert computed(features, labels, C=1)[0] < 0.1
    assert computed(features, labels)[0] == computed(features * 100, labels)[0] > 0.95


def test_the_svm_on_all_videos_is_scikit_learns():
    features, labels = nearly_parallel()
    svm, (new, _) = fit_and_leave_out(features, labels, np.arange(60), 3000), nearly_parallel(seed=1)
    scores = voted_scores(torch.tensor(new @ svm.weights.T + svm.biases), 5)
    assert scores.argmax(1).tolist() == SVC(kernel="linear", C=3000).fit(features, labels).predict(new).tolist()
    assert scores.sum(1).tolist() == pytest.approx([1] * 60)


def _on_a_rank(rank, meeting, expected):
    torch.distributed.init_process_group("gloo", f"file://{meeting}", rank=rank, world_size=2)
    features, labels = map(torch.tensor, nearly_parallel(31))
    padded = torch.tensor(list(torch.utils.data.DistributedSampler(range(31), 2, rank, shuffle=False)))
    for share, ids in ((padded, padded), (padded, None), (torch.arange(31 * rank), None)):
        metric = LeaveOneOutSVM().half()
        if len(share):
            metric.update(features[share], labels[share], ids=ids)
        assert float(metric.compute()) == expected
        assert len(metric.predictions) == 31
    torch.distributed.destroy_process_group()


def test_two_ranks_give_one_ranks_figure_despite_padding(tmp_path):
    torch.multiprocessing.spawn(_on_a_rank, (tmp_path / "meeting", computed(*nearly_parallel(31))[0]), nprocs=2)


def test_bad_input_is_refused():
    with pytest.raises(UserError, match="two classes"):
        computed(np.ones((3, 2)), [1, 1, 1])
    with pytest.raises(UserError, match="NaN"):
        computed(np.full((2, 2), np.nan), [0, 1])
    with pytest.raises(UserError, match="B labels"):
        computed(np.ones((3, 2)), [0, 1])


def test_nearly_equal_features_are_told_apart_as_well_as_spread_ones():
    labels = np.arange(24) % 3
    spread = np.random.default_rng(0).normal(size=(24, 4)) + np.eye(3, 4)[labels]
    expected, decisions = (
        fit_and_leave_out(features, labels, np.arange(24), penalty_from_spread(features)).held_out
        for features in (spread, 0.5 + 1e-5 * spread)
    )
    assert decisions == pytest.approx(expected, abs=0.02)
