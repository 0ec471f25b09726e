"""The arguments that are kept of a training."""

from tsmon.formats.arguments import training_arguments


def test_a_list_is_sorted_and_a_text_is_masked_and_short():
    fields = {"report_to": ["wandb", "aim"], "output_dir": "token='s3cret'" + " x" * 300}
    found = training_arguments(fields)
    assert found == {"report_to": "aim,wandb", "output_dir": "token='***'" + " x" * 244 + " "}
