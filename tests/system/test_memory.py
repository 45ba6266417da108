import pytest

from orchestrator.system.memory import available_bytes

V2 = {
    "proc/self/cgroup": "0::/job/step\n",
    "sys/fs/cgroup/job/step/memory.max": "max\n",
    "sys/fs/cgroup/job/memory.max": "1000\n",
    "sys/fs/cgroup/job/memory.current": "700\n",
    "sys/fs/cgroup/job/memory.stat": "anon 500\ninactive_file 200\n",
}
V1 = {
    "proc/self/cgroup": "3:cpu,cpuacct:/\n2:memory:/job\n",
    "sys/fs/cgroup/memory/job/memory.limit_in_bytes": "1000\n",
    "sys/fs/cgroup/memory/job/memory.usage_in_bytes": "700\n",
    "sys/fs/cgroup/memory/job/memory.stat": "total_inactive_file 200\n",
}


@pytest.mark.parametrize("files", [V1, V2])
def test_a_limit_on_any_enclosing_group_counts_and_cache_gives_way(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert available_bytes(tmp_path) == 500


def test_without_a_limit_it_is_the_machines(tmp_path):
    assert available_bytes(tmp_path) > 2**20
