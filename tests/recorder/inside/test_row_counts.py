"""The exact counts that are made of rows, and the reasons for making none."""

import pytest

from tsmon.recorder.inside.notes import ROW_RULES, InspectionNotes
from tsmon.recorder.inside.row_counts import count_faults, count_tokens
from tsmon.recorder.inside.rows import TokenRow
from tsmon.recorder.inside.task import CAUSAL, CLASSIFIER, SEQ2SEQ, TrainingTask

PAD, BOS, EOS, TURN, NO = 0, 1, 2, 3, -100
TASK = TrainingTask(CAUSAL, "a tokenizer", BOS, PAD, frozenset({EOS}), frozenset({EOS, TURN}))
SEQ = TASK._replace(kind=SEQ2SEQ)
TEXT = [BOS, 5, 6, 7, EOS]
WHOLE, TAUGHT, PROMPT = "whole_rows", "rows_teaching_eos", "rows_with_masked_prompt"


def row(ids, labels=None, *, before=(), after=()):
    """`before` and `after` are the labels of its padding."""
    padded = [PAD] * len(before) + ids + [PAD] * len(after)
    return TokenRow(
        padded, [*before, *(labels or ids), *after], len(before), len(before + tuple(ids))
    )


def texts(count, length, *, end=(), opening=None, masked=0):
    """Rows that each begin in their own way, unless they share an `opening`."""
    starts = [opening or [BOS, 100 + number] for number in range(count)]
    lines = [[*start, *range(10, 8 + length - len(end)), *end] for start in starts]
    return [row(ids, [NO] * masked + ids[masked:]) for ids in lines]


SOUND = texts(8, 12, end=[EOS])
SOUND_COUNTS = {
    "longest_row": 12,
    "whole_rows": 8,
    "rows_teaching_eos": 8,
    "rows_with_masked_eos": 0,
    "rows_with_two_bos": 0,
    "rows_counting_padding": 0,
    "shifted_rows": 0,
    "unlabelled_rows": 0,
    "rows_with_masked_prompt": 0,
    "cut_rows": 0,
}


def noted(rows, task=TASK):
    notes = InspectionNotes()
    with notes.checking(*ROW_RULES):
        count_faults(rows, task, notes)
    return notes


ELEVEN = list(range(20, 31))
ONE_MORE_ROW = {
    "a sound text": (row(TEXT, before=(NO, NO), after=(NO, NO)), {WHOLE, TAUGHT}),
    "no end": (row([BOS, 5, 6, 7]), {WHOLE}),
    "a verdict of two tokens": (row([BOS, 5, 6]), set()),
    "two BOS": (row([BOS, BOS, 5, 6], before=(NO,)), {WHOLE, "rows_with_two_bos"}),
    "three BOS are padding": (row([BOS, BOS, BOS, 6]), {WHOLE}),
    "a masked EOS": (row(TEXT, [BOS, 5, 6, 7, NO]), {WHOLE, "rows_with_masked_eos"}),
    "a masked EOS before two more tokens": (
        row([BOS, 5, EOS, 6, 7], [BOS, 5, NO, 6, 7]),
        {WHOLE, "rows_with_masked_eos"},
    ),
    "a masked EOS on a verdict": (row([BOS, 5, EOS], [BOS, 5, NO]), set()),
    "a turn's end before a newline": (row([BOS, 5, TURN, 6, 7]), {WHOLE, TAUGHT}),
    "a turn's end in the middle": (row([BOS, TURN, 5, 6, 7]), {WHOLE}),
    "an EOS in the middle": (row([BOS, EOS, 5, 6, 7]), {WHOLE, TAUGHT}),
    "counted padding": (
        row(TEXT, before=(PAD,), after=(PAD,)),
        {WHOLE, TAUGHT, "rows_counting_padding"},
    ),
    "one counted pad may be an EOS": (row(TEXT, after=(PAD, NO, NO)), {WHOLE, TAUGHT}),
    "shifted": (row(TEXT, [5, 6, 7, EOS, NO]), {WHOLE, TAUGHT, "shifted_rows"}),
    "shifted after a prompt": (row(TEXT, [NO, NO, 7, EOS, NO]), {TAUGHT, PROMPT, "shifted_rows"}),
    "nine of ten shifted": (row(ELEVEN, [*ELEVEN[1:-1], 99, NO]), {WHOLE, "shifted_rows"}),
    "eight of ten shifted": (row(ELEVEN, [*ELEVEN[1:-2], 99, 99, NO]), {WHOLE}),
    "one repeated token": (row([5, 5, 5, 5]), {WHOLE}),
    "a masked prompt": (row(TEXT, [NO, NO, 6, 7, EOS], before=(NO,)), {WHOLE, TAUGHT, PROMPT}),
    "only the first token has a label": (row([BOS, 5, 6], [BOS, NO, NO]), {"unlabelled_rows"}),
    "no token has a label": (row([BOS, 5], [NO, NO]), {"unlabelled_rows", PROMPT}),
    "plain text at the limit": (texts(1, 12)[0], set()),
    "cut before its answer": (texts(1, 12, masked=12)[0], {"cut_rows", PROMPT}),
    "cut after its answer": (row(TEXT + [8] * 7, TEXT + [NO] * 7), {WHOLE, TAUGHT}),
}


@pytest.mark.parametrize(("extra", "raised"), ONE_MORE_ROW.values(), ids=ONE_MORE_ROW)
def test_a_row_adds_to_just_the_counts_that_it_belongs_in(extra, raised):
    notes = noted([*SOUND, extra])
    assert notes.counts == {name: count + (name in raised) for name, count in SOUND_COUNTS.items()}
    assert notes.skipped == {}


def test_a_target_of_one_token_is_whole_and_counts():
    counts = noted([*SOUND, row([5])], SEQ).counts
    assert (counts["whole_rows"], counts["unlabelled_rows"]) == (9, 0)


def test_a_packed_block_may_have_no_label():
    rows = [*SOUND, row([BOS, 5], [NO, NO])]
    assert noted(rows, TASK._replace(is_packed=True)).counts["unlabelled_rows"] == 0


TEMPLATE = [BOS, 9]
ENDED = texts(2, 6, end=[EOS], opening=TEMPLATE, masked=2)
UNENDED = texts(2, 6, opening=TEMPLATE, masked=2)
TEMPLATED = texts(8, 12, opening=TEMPLATE)
TWO_ANSWERS = row([BOS, 5, 6, EOS, *range(10, 18)], [NO, NO, 6, EOS, *range(10, 18)])
CUTS = {
    "a template": (ENDED + TEMPLATED, TASK, 8),
    "a template in nine of ten": (ENDED + TEMPLATED[1:] + texts(1, 12), TASK, 8),
    "a template in eight of ten": (ENDED + TEMPLATED[2:] + texts(2, 12), TASK, 0),
    "targets": (ENDED + texts(8, 12), SEQ, 8),
    "prompts in nine of ten": (ENDED + texts(7, 12, masked=2) + texts(1, 12), TASK, 8),
    "prompts in eight of ten": (ENDED + texts(6, 12, masked=2) + texts(2, 12), TASK, 0),
    "a block with an answer's end": ([*ENDED, *texts(7, 12, masked=2), TWO_ANSWERS], TASK, 7),
    "one shorter row has an end": (ENDED[:1] + UNENDED + TEMPLATED, TASK, 8),
    "no row has an end": (UNENDED + TEMPLATED, TASK, 0),
    "no row has an end, at the limit": (UNENDED + TEMPLATED, TASK._replace(max_length=12), 8),
    "no row has an end, at a round length": (UNENDED + texts(8, 32, opening=TEMPLATE), TASK, 0),
    "all of one length": (TEMPLATED, TASK._replace(max_length=13), 0),
    "all at the limit": (TEMPLATED, TASK._replace(max_length=12), 8),
    "all of a round length": (texts(8, 64, opening=TEMPLATE), TASK, 8),
}


@pytest.mark.parametrize(("rows", "task", "cut"), CUTS.values(), ids=CUTS)
def test_a_row_is_cut_only_if_it_has_an_answer_and_meets_a_limit(rows, task, cut):
    assert noted(rows, task).counts["cut_rows"] == cut


NO_TOKENIZER = TASK._replace(tokenizer=None)
LONGEST = texts(1, 20)
SKIPS = {
    "a classifier": (SOUND, TASK._replace(kind=CLASSIFIER), ROW_RULES, "not known to generate"),
    "seven rows": (SOUND[1:], TASK, ROW_RULES, "under 8 rows"),
    "no labels": (
        [*SOUND, TokenRow(TEXT, None, 0, 5)],
        TASK,
        {*ROW_RULES} - {"double-bos"},
        "no labels",
    ),
    "an encoder": (SOUND, SEQ, ["double-bos"], "has an encoder"),
    "no BOS": (SOUND, TASK._replace(bos=None), ["double-bos"], "no BOS"),
    "no EOS": (SOUND, TASK._replace(eos=frozenset()), ["no-eos"], "no EOS"),
    "seven whole rows": (SOUND[1:] + LONGEST, TASK, ["no-eos"], "few rows"),
    "an unknown end": (texts(8, 12) + LONGEST, NO_TOKENIZER, ["no-eos"], "no tokenizer"),
    "its own loss": (SOUND, TASK._replace(has_stock_loss=False), ["bad-labels"], "own loss"),
    "packing": (SOUND, TASK._replace(is_packed=True), ["cut-answers"], "packing"),
    "sorted": (SOUND, TASK._replace(is_sorted_by_length=True), ["cut-answers"], "longest rows"),
}


@pytest.mark.parametrize(("rows", "task", "rules", "reason"), SKIPS.values(), ids=SKIPS)
def test_a_check_that_does_not_fit_is_skipped_with_its_reason(rows, task, rules, reason):
    skipped = noted(rows, task).skipped
    assert {rule: reason in text for rule, text in skipped.items()} == dict.fromkeys(rules, True)


@pytest.mark.parametrize(
    ("rows", "task", "taught"),
    [
        pytest.param(texts(8, 12), TASK, 0, id="a tokenizer"),
        pytest.param(texts(7, 12) + texts(1, 11), NO_TOKENIZER, 0, id="different last tokens"),
        pytest.param(
            texts(7, 9, end=[7]) + texts(1, 9, end=[EOS, 7]), NO_TOKENIZER, 1, id="an end"
        ),
    ],
)
def test_rows_are_judged_if_anything_shows_that_they_share_no_unknown_eos(rows, task, taught):
    counts = noted(rows + LONGEST, task).counts
    assert (counts["whole_rows"], counts["rows_teaching_eos"]) == (8, taught)


def test_counted_tokens_are_known_only_if_each_row_has_labels():
    rows = [row(TEXT, [NO, 5, 6, 7, EOS], before=(NO,), after=(NO, PAD)), row([5, 6])]
    labelled, mixed = InspectionNotes(), InspectionNotes()
    count_tokens(rows, labelled)
    count_tokens([*rows, TokenRow(TEXT, None, 0, 4)], mixed)
    assert labelled.counts == {"rows": 2, "tokens": 7, "padding_tokens": 3, "counted_tokens": 6}
    assert mixed.counts == {"rows": 3, "tokens": 11, "padding_tokens": 4}
