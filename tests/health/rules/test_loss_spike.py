from tests.support.edges import either_side, finding, level, logs, noisy

NORMAL = [1.0] * 40


def loss_level(loss):
    return level("loss-spike", logs(loss=loss))


@either_side("before", {9: None, 10: "note"})
def test_it_takes_ten_logs_to_set_a_level(before, expected):
    assert loss_level([1] * before + [5]) == expected


@either_side("top", {1.29: None, 1.31: "note"})
def test_a_spike_is_30_percent_above_the_level(top, expected):
    assert loss_level([*NORMAL, top]) == expected


@either_side("top", {1.99: None, 2.01: "note"})
def test_a_spike_is_a_tenth_of_the_start_above_the_level(top, expected):
    assert loss_level([10, 10, 10, *NORMAL, top]) == expected


@either_side("high", {1: "note", 2: None})
def test_the_start_is_the_median_of_three_logs(high, expected):
    assert loss_level([10] * high + NORMAL + [1.9]) == expected


@either_side("top", {1.59: None, 1.61: "note"})
def test_a_spike_is_six_times_the_whole_runs_noise(top, expected):
    assert loss_level([*noisy([1] * 300, 0.1), *NORMAL, top]) == expected


@either_side("top", {1.59: None, 1.61: "note"})
def test_a_spike_is_six_times_the_recent_noise(top, expected):
    assert loss_level([*[1] * 300, *noisy(NORMAL, 0.1), top]) == expected


@either_side("noisy_logs", {21: "note", 24: None})
def test_the_recent_noise_is_that_of_30_logs(noisy_logs, expected):
    assert loss_level([*[1] * 300, *noisy([1] * noisy_logs, 0.1), 1.5]) == expected


@either_side("spikes", {3: "note", 4: None})
def test_more_than_three_spikes_in_a_short_run_are_its_noise(spikes, expected):
    assert loss_level(([1] * 19 + [2]) * spikes) == expected


@either_side("gap", {100: "note", 99: None})
def test_so_is_more_than_one_in_100_logs_of_a_long_run(gap, expected):
    assert loss_level(([1] * (gap - 1) + [2]) * 10) == expected


@either_side("later", {49: "to 9", 50: "to 2"})
def test_the_largest_of_the_last_50_spikes_is_named(later, expected):
    loss = [1] * 99 + [9] + ([1] * 99 + [2]) * later
    assert expected in finding("loss-spike", logs(loss=loss)).message


@either_side("high", {1: "note", 2: "warning"})
def test_it_is_a_warning_from_the_second_high_log(high, expected):
    assert loss_level(NORMAL + [2] * high) == expected


@either_side("after", {1.14: "note", 1.16: "warning"})
def test_it_is_back_within_half_of_the_margin(after, expected):
    assert loss_level([*NORMAL, 2, 2, after]) == expected


@either_side("top", {2.39: "note", 2.41: "warning"})
def test_a_warning_needs_a_loss_20_percent_above_the_recent_peak(top, expected):
    assert loss_level([*NORMAL, 2, *NORMAL, top, top]) == expected


@either_side("since", {99: "note", 100: "warning"})
def test_the_recent_peak_is_that_of_100_logs(since, expected):
    assert loss_level([*NORMAL, 2, *[1] * since, 2, 2]) == expected


@either_side("first", {10: "warning", 500: "note"})
def test_without_its_start_a_log_gets_only_a_note(first, expected):
    assert level("loss-spike", logs(first=first, loss=[1] * 40 + [5, 5])) == expected


@either_side("length", {9: None, 10: 2010})
def test_a_long_leap_stands_out_among_many_short_ones(length, expected):
    found = finding("loss-spike", logs(loss=[*NORMAL[1:], 5] * 4 + NORMAL + [5] * length + NORMAL))
    assert (found and found.first_step) == expected
