from tests.rig.driver import Driver, sh


def test_asking_for_the_time_is_no_loop_but_a_result_that_only_mentions_one_is():
    times = [f"09:15:{second}" for second in (10, 20, 30)]
    assert not Driver().each(*(sh("date +%T", time) for time in times)).reminders
    assert Driver().each(*(sh("cat lock", f"taken at {time}") for time in times)).reminders
