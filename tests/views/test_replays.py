import pytest

from runtime.views.describe import task_page, task_view
from runtime.views.replays import replay_groups
from tests.support.captures import Script, random_script


@pytest.mark.parametrize("seed", range(30))
def test_a_folded_list_and_its_groups_hold_each_task_once(seed):
    sink = random_script(seed).sink()
    for stream in None, *sink.stream_tasks:

        def listed(stream=stream, **options):
            page = task_page(sink, offset=0, limit=10_000, stream=stream, **options)
            return [task.index for task in page.items]

        everything, folded = listed(), listed(fold=True)
        found = list(folded)
        for group in replay_groups(sink, stream).items:
            tasks = everything[group.position : group.position + group.tasks]
            assert (tasks[0], tasks[-1]) == (group.first, group.last)
            assert {sink.tasks[task].replay for task in (*tasks, group.launch)} == {group.replay}
            assert listed(fold=True, unfold=group.first) == sorted(folded + tasks)
            found += tasks
        assert sorted(found) == everything


def test_a_captured_task_is_described_and_found_in_its_programs_words():
    script = Script()
    script.within(5, 1, [script.block(0, name="a")])
    sink = script.sink()
    assert task_view(sink, 1).summary == "make stream 'side' current"
    (found,) = task_page(sink, offset=0, limit=10, query="code 6").items
    assert (found.source, found.source_text) == ("train.py:6", "code 6")
