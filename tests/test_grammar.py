from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from attn_book import grammar, language
from attn_book.grammar import Link, Marks, roles
from attn_book.models.gradients import swapped, weights

TREEBANK = """# text = Cats can't see the bird in Zoë's tree.
1 Cats _ NOUN _ _ 4 nsubj _ _
2-3 can't _ _ _ _ _ _ _ _
2 ca _ AUX _ _ 4 aux _ _
3 n't _ PART _ _ 4 advmod _ _
4 see _ VERB _ _ 0 root _ _
4.1 saw _ VERB _ _ _ _ 4:conj SpaceAfter=No
5 the _ DET _ _ 6 det:art _ _
6 bird _ NOUN _ _ 4 obj _ _
7 in _ ADP _ _ 10 case _ _
8 Zoë _ PROPN _ _ 10 nmod:poss _ SpaceAfter=No
9 's _ PART _ _ 8 case _ _
10 tree _ NOUN _ _ 6 nmod _ SpaceAfter=No
11 . _ PUNCT _ _ 4 punct _ _

""".replace(" ", "\t")


@pytest.fixture(scope="module")
def model():
    """Two layers with patterns that are far from even. A character is a token."""
    rng = np.random.default_rng(0)
    start = language.untrained(rng, 4, n_layers=2)
    noisy = {name: w + 0.2 * rng.standard_normal(w.shape) for name, w in weights(start).items()}
    return replace(swapped(start, noisy), max_tokens=200)


def pairs_in(sentence):
    return {
        (relation, sentence.words[later].strip(), sentence.words[earlier].strip())
        for relation, later, earlier in sentence.links
    }


def test_labels_nest_as_brackets_do():
    sentence = grammar.labelled("Men/s who/s ran/S,  fed/So the/d cat/DO.")
    assert str(sentence) == "Men who ran, fed the cat."
    assert pairs_in(sentence) == {
        ("subject", "ran", "who"),
        ("subject", "fed", "Men"),
        ("object", "cat", "fed"),
        ("determiner", "cat", "the"),
    }


@pytest.mark.parametrize(
    ("line", "message"),
    [("cats ran/S", "closes no link"), ("cats/x", "'x'"), ("cats/s ran", "no 'S' closes")],
)
def test_a_mislabelled_line_is_refused(line, message):
    with pytest.raises(ValueError, match=message):
        grammar.labelled(line)


@pytest.mark.parametrize(
    "saved",
    [TREEBANK, "\ufeff" + TREEBANK.replace("\n", "\r\n"), TREEBANK.rstrip(), f"\n{TREEBANK}\n"],
    ids=["clean", "on Windows", "no last line", "blank lines"],
)
def test_a_treebank_gives_its_text_and_its_backward_links(saved, tmp_path):
    (tmp_path / "a.conllu").write_bytes(saved.encode())
    (sentence,) = grammar.read_conllu(tmp_path / "a.conllu")
    assert str(sentence) == "Cats can't see the bird in Zoë's tree."
    assert pairs_in(sentence) == {
        ("subject", "see", "Cats"),
        ("object", "bird", "see"),
        ("determiner", "bird", "the"),
        ("preposition", "tree", "in"),
    }


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"Just some text.", "not a CoNLL-U file"),
        (TREEBANK.encode("utf-16"), "in UTF-8"),
        (b"", "no link of these kinds"),
        (b"1\tCats\n2\tran\n", "no link of these kinds"),
    ],
)
def test_a_file_that_is_no_treebank_is_refused_by_name(data, message, tmp_path):
    (tmp_path / "a.conllu").write_bytes(data)
    with pytest.raises(ValueError, match=f"a.conllu .*{message}"):
        grammar.read_conllu(tmp_path / "a.conllu")


def test_the_two_halves_of_the_templates_share_no_linked_noun_or_verb():
    def linked(half):
        sentences = grammar.templated(np.random.default_rng(0), 100, half)
        pairs = [pair for each in sentences for pair in pairs_in(each) if pair[0] == "object"]
        return {word for _, *words in pairs for word in words}

    assert len(linked(0)) > 10 and not linked(0) & linked(1)


def test_a_repeat_link_leads_to_what_followed_last_time():
    for sentence in grammar.repeated(np.random.default_rng(0), 30, half=1):
        assert len(sentence.links) >= 2
        for _, later, earlier in sentence.links:
            assert earlier < later
            assert sentence.words[later : later + 2] == sentence.words[earlier - 1 : earlier + 1]


def test_every_natural_sentence_has_a_subject_and_is_read_without_its_labels():
    for sentence in grammar.natural():
        assert "/" not in str(sentence) and "subject" in {link.relation for link in sentence.links}


def test_word_patterns_equal_a_loop_over_tokens(model):
    sentences = grammar.natural()[:18]  # more than a batch, and of different lengths
    for sentence, found in zip(sentences, grammar.word_patterns(model, sentences), strict=True):
        ids, spans = list(model.encode(grammar.START)), []
        for word in sentence.words:
            spans.append(slice(len(ids), len(ids) + len(model.encode(word))))
            ids += list(model.encode(word))
        tokens = model.patterns(ids)
        wanted = [[tokens[..., i, j].sum(-1).mean(-1) for j in spans] for i in spans]
        assert_allclose(found, np.moveaxis(wanted, (0, 1), (2, 3)), atol=1e-6)


def test_a_head_is_marked_on_its_favourite_earlier_word(model):
    sentence = grammar.labelled("we ate it all up")
    (patterns,) = grammar.word_patterns(model, [sentence])
    links = [Link("any", 4, earlier) for earlier in range(4)] + [Link("any", 1, 0)]
    found = grammar.marks(model, [replace(sentence, links=tuple(links))])
    assert found["any"].distances.tolist() == [4, 3, 2, 1]
    assert (found["any"].right.argmax(axis=0) == patterns[..., 4, :4].argmax(axis=-1)).all()
    assert (found["any"].right.sum(axis=0) == 1).all()
    assert found["previous word"].distances.tolist() == [1, 1, 1]


def test_the_head_is_chosen_on_one_set_and_scored_on_the_other():
    chosen_on = Marks(np.array([[[False, True]]] * 3), np.array([5, 5, 5]))
    scored_on = Marks(np.array([[[True, False]]] * 3 + [[[True, True]]]), np.array([1, 2, 2, 5]))
    found = grammar.best_head(chosen_on, scored_on)
    assert (found.head, found.n_links, found.accuracy, found.baseline) == ((0, 1), 4, 0.25, 0.5)


def test_the_readout_recovers_two_nouns_side_by_side_and_only_half_of_a_blend():
    rng = np.random.default_rng(0)
    chaser, chased = rng.standard_normal((len(roles.NOUNS), 40))[roles.pairs().T]
    apart = roles.read(rng, np.hstack([chaser, chased]))
    assert apart.error.max() < 0.05 and apart.both_right.min() == 1
    for share in (0.5, 0.9):
        blend = roles.read(rng, share * chaser + (1 - share) * chased).error
        assert np.sqrt(1 / 2) < blend.min() <= blend.max() < 1
    noise = roles.read(rng, rng.standard_normal(chaser.shape))
    assert noise.error.min() > 1 and noise.both_right.max() < 0.15


def test_a_readout_of_word_order_alone_fails_when_a_second_wording_reverses_it():
    rng = np.random.default_rng(0)
    chaser, chased = rng.standard_normal((len(roles.NOUNS), 40))[roles.pairs().T]
    one_way, other_way = np.hstack([chaser, chased]), np.hstack([chased, chaser])
    assert roles.read(rng, one_way, one_way).both_right.min() == 1
    assert roles.read(rng, one_way, other_way).both_right.max() <= 0.5


def test_a_nouns_direction_is_what_sets_it_apart_in_that_role():
    codes = np.eye(len(roles.NOUNS))
    centred = codes - codes.mean(axis=0)
    expected = centred / np.linalg.norm(centred, axis=1, keepdims=True)
    for role, nouns in enumerate(roles.pairs().T):
        assert np.allclose(roles.noun_directions(3 * codes[nouns] + 7, role), expected)
