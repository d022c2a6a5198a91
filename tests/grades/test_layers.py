import numpy as np
import pytest
import torch

from ewmodels.grades.a2gp.layers import LSTM, AttentionLSTM, PeerGCN, ShortTermGatedLSTM, consistency
from ewmodels.grades.a2gp.peers import PeerGraph, similarity

NAN = float("nan")


@pytest.fixture(autouse=True)
def seeded_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def cohort(students=15, courses=6):
    """First attempts with gaps. The last student shares no course with anyone."""
    grades = torch.rand(students, courses).where(torch.rand(students, courses) < 0.6, NAN)
    grades[:, -1], grades[-1] = NAN, NAN
    grades[-1, -1] = 0.5
    return grades, torch.randn(students, 4)


def dense_adjacency(grades):
    adjacency = np.eye(len(grades))
    for i, j in np.ndindex(adjacency.shape):
        gaps = [abs(a - b) for a, b in zip(grades[i].tolist(), grades[j].tolist(), strict=True) if a + b >= 0]
        if i != j and gaps:
            adjacency[i, j] = 1 - sum(gaps) / len(gaps)
    return torch.tensor(adjacency, dtype=torch.float32)


def dense_gcn(gcn, adjacency, features):
    scale = torch.diag(adjacency.sum(1) ** -0.5)
    normalised = scale @ adjacency @ scale
    hidden = (normalised @ features @ gcn.first.weight[0]).relu()
    return (normalised @ hidden @ gcn.second.weight[0]).relu()


def sparse_gcn(gcn, grades, features, k):
    """The first student's embedding, with the others as the frozen peers."""
    graph = PeerGraph.build(grades[None, 1:], features[None, 1:], k)
    edges, nodes = graph.link(grades[:1], features[:1], torch.tensor([0]), k)
    return gcn(edges[None], nodes[None])[0, 0]


def test_similarity_is_over_shared_courses_and_zero_with_none():
    others = torch.tensor([[[0.6, 0.1, 0.9], [NAN, NAN, 0.4], [0.8, NAN, NAN]]])
    assert similarity(torch.tensor([[0.8, 0.5, NAN]]), others).tolist() == [pytest.approx([0.7, 0, 1])]


def test_the_reference_graph_is_the_dense_one_when_every_peer_is_kept():
    grades, features = cohort()
    adjacency = dense_adjacency(grades)
    scale = torch.diag(adjacency.sum(1) ** -0.5)
    graph = PeerGraph.build(grades[None], features[None], k=15)
    torch.testing.assert_close(graph.propagated[0], scale @ adjacency @ scale @ features)


@pytest.mark.parametrize("k", [4, 15])
def test_the_sparse_gcn_agrees_with_the_dense_formula(k):
    (grades, features), gcn = cohort(), PeerGCN(1, 4, 8)
    links = dense_adjacency(grades).fill_diagonal_(0)
    links[:, 0] = 0  # Peers are frozen, so none links back to the student being forecast.
    links = links.where(links >= links.topk(k).values[:, -1:], 0)
    expected = dense_gcn(gcn, links + torch.eye(15), features)[0]
    assert expected.abs().sum() > 0.01
    torch.testing.assert_close(sparse_gcn(gcn, grades, features, k), expected)


def test_freezing_the_peers_barely_moves_the_papers_two_way_graph():
    (grades, features), gcn = cohort(students=80), PeerGCN(1, 4, 8)
    expected = dense_gcn(gcn, dense_adjacency(grades), features + 1)[0]
    assert (sparse_gcn(gcn, grades, features + 1, k=80) - expected).norm() < 0.03 * expected.norm()


def test_each_member_is_a_standard_lstm():
    ours, x = LSTM(2, 3, 4), torch.randn(1, 5, 6, 3)
    standard = torch.nn.LSTM(3, 4, batch_first=True, bias=False)
    order = torch.arange(16).view(4, 4)[[0, 1, 3, 2]].flatten()  # torch puts the output gate last.
    standard.weight_ih_l0.copy_(ours.from_input.weight[1].T[order])
    standard.weight_hh_l0.copy_(ours.from_state.weight[1].T[order])
    torch.testing.assert_close(ours(x, torch.ones(5, 6, dtype=torch.bool))[1], standard(x[0])[0])


def test_the_short_term_gate_scales_the_old_cell_and_never_sees_the_target_semester():
    gated, x, means = ShortTermGatedLSTM(1, 3, 4), torch.randn(1, 1, 3, 3), torch.tensor([[[0.2, 0.5, 0.9]]])
    h = c = torch.zeros(1, 1, 4)
    for semester, recent in enumerate([[0, 0.2, 0.5], [0.2, 0.5, 0.9], [0.5, 0.9, 0]]):
        u, f, o, candidate = (gated.lstm.from_input(x[:, :, semester]) + gated.lstm.from_state(h)).chunk(4, -1)
        g = (gated.from_means(torch.tensor([[recent]])) + gated.from_cell(c)).tanh()
        c = g * f.sigmoid() * c + u.sigmoid() * candidate.tanh()
        h = o.sigmoid() * c.tanh()
    torch.testing.assert_close(gated(x, torch.ones(1, 3, dtype=torch.bool), means), h)


def test_attention_ignores_semesters_that_the_student_did_not_attend():
    attention, x = AttentionLSTM(2, 3, 4), torch.randn(1, 5, 6, 3)
    present = torch.arange(6).expand(5, 6) >= 4
    torch.testing.assert_close(attention(x, present), attention(x[:, :, 4:], present[:, 4:]))


def test_fusion_statistics_are_of_the_grades_and_of_their_two_semester_means():
    semesters = [[], [0.2, 0.4], [0.9]]
    sums = (torch.tensor([[sum(g**power for g in grades) for grades in semesters]]).float() for power in range(3))
    grades, pairs = np.array([0.2, 0.4, 0.9]), np.array([0.3, 0.5])
    expected = [grades.mean(), (grades.var() + 0.01) ** 0.5, pairs.mean(), (pairs.var() + 0.01) ** 0.5]
    assert consistency(*sums)[0].tolist() == pytest.approx(expected, abs=1e-5)
