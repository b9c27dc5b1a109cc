"""Pods on the host's network, and the workers of Ray Train."""

import subprocess
import sys
from contextlib import contextmanager

import pytest
from contained import contained

from harness import finish
from launch.launch_jobs import job, until_paused

HOSTS = "# Kubernetes-managed hosts file{}.\n127.0.0.1 localhost\n"


def jobs(machine):
    listed = machine.report_json("info")["jobs"]
    return sorted((each["id"], each["present_ranks"]) for each in listed)


def pod(machine, hosts, **variables):
    (machine.folder / "hosts").write_text(hosts)
    command = contained(job("take=2"), (machine.folder / "hosts", "/etc/hosts"))
    machine.run(command, env={"KUBERNETES_SERVICE_HOST": "cluster", **variables})


@pytest.mark.parametrize("hosts", [HOSTS.format(" (host network)"), "127.0.0.1 localhost\n"])
@pytest.mark.parametrize("nodes", ["gpu-node-{}", "k8s-worker-{}"])
def test_runs_on_the_hosts_network_are_not_named_after_the_nodes(machine, hosts, nodes):
    for name in ("llm", "tts"):
        rendezvous = {"MASTER_ADDR": f"{name}-master-0", "MASTER_PORT": "23456", "WORLD_SIZE": "2"}
        for rank in "01":
            pod(machine, hosts, HOSTNAME=nodes.format(rank), RANK=rank, **rendezvous)
    assert jobs(machine) == [("llm-master-0-23456", [0, 1]), ("tts-master-0-23456", [0, 1])]


def test_lone_pods_on_one_node_are_separate_jobs(machine):
    for _ in range(2):
        pod(machine, HOSTS.format(" (host network)"), HOSTNAME="gpu-0", JOB_COMPLETION_INDEX="0")
    assert len(jobs(machine)) == 2


def test_pods_with_names_of_their_own_make_one_job_whichever_ranks_they_get(machine):
    for index, rank in ("05", "13"):
        pod(machine, HOSTS.format(""), HOSTNAME=f"llm-{index}", RANK=rank)
    assert jobs(machine) == [("llm", [3, 5])]


@contextmanager
def raylet(session, *, by_driver=False):
    """Only its command line is looked at."""
    word = f"--python_worker_command=python default_worker.py --session-name={session} --webui="
    command = ["sh", "-c", "echo $$; read line", word]
    if by_driver:
        command[:0] = [sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])"]
    else:
        command[:0] = ["sh", "-c", '"$@"; true', "sh"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as node:
        yield {"RAY_RAYLET_PID": node.stdout.readline().decode().strip()}
        node.communicate(b"\n")


def train(machine, nodes, port, *, before="", last="", **variables):
    """Two workers, which are told their places in the order in which Ray Train tells them."""
    workers = []
    for rank, node in enumerate(nodes):
        told = f"MASTER_ADDR=10.0.0.5 MASTER_PORT={port} LOCAL_RANK={rank} LOCAL_WORLD_SIZE=2"
        told += f" NODE_RANK=0 RANK={rank} WORLD_SIZE=2"
        commands = f"{before} set={told.replace(' ', ' set=')} take=2 pause {last * rank}"
        workers.append(until_paused(machine.start(job(commands), env={**node, **variables})))
    for worker in workers:
        finish(worker, None)


@pytest.mark.parametrize("before", ["", "take=2"])
def test_rays_workers_are_one_job_for_each_cluster_and_driver(machine, before):
    with raylet("session_1") as one, raylet("session_1") as two, raylet("session_2") as other:
        train(machine, [one, two], 4001, before=before, RAY_JOB_ID="01000000")
        train(machine, [one, two], 4002, before=before, RAY_JOB_ID="02000000")
        train(machine, [other, other], 4003, before=before, RAY_JOB_ID="01000000")
    assert [ranks for _, ranks in jobs(machine)] == [[0, 1]] * 3


@pytest.mark.parametrize("before", ["", "take=2"])
def test_any_pool_of_workers_that_are_told_their_ranks_is_one_job(machine, before):
    train(machine, [{}, {}], 4001, before=before)
    assert jobs(machine) == [("10.0.0.5-4001", [0, 1])]


def test_workers_that_ray_started_ahead_of_need_join_their_group(machine):
    with raylet("session_1") as node:
        early = {**node, "RAY_JOB_ID": "ffffffff"}
        for port, driver in ((4001, "01000000"), (4002, "02000000")):
            train(machine, [early, {**node, "RAY_JOB_ID": driver}], port)
    assert [ranks for _, ranks in jobs(machine)] == [[0, 1]] * 2


@pytest.mark.parametrize(("by_driver", "attempt"), [(True, 1), (False, 2)])
def test_they_are_known_to_be_a_restart_only_in_a_drivers_own_cluster(machine, by_driver, attempt):
    with raylet("session_1", by_driver=by_driver) as node:
        train(machine, [node, node], 4001, last="take=99999 exit=1", RAY_JOB_ID="ffffffff")
        train(machine, [node, node], 4002, RAY_JOB_ID="ffffffff")
    assert machine.report_json()["job"]["attempt"] == attempt


def test_ray_restarts_its_workers_inside_an_allocation_and_then_the_user_does(machine):
    slurm = {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "SLURM_PROCID": "0", "SLURM_NTASKS": "1"}
    with raylet("session_1") as node:
        first = {"before": "take=2", "RAY_JOB_ID": "01000000", **slurm}
        train(machine, [node, node], 4001, last="take=99999 exit=1", **first)
        train(machine, [node, node], 4002, **first)
        report = machine.report_json()["job"]
        assert (report["attempt"], report["attempts"], report["first_failure"]["rank"]) == (1, 2, 1)
        train(machine, [node, node], 4003, RAY_JOB_ID="02000000", **slurm)
    report = machine.report_json()["job"]
    assert (report["attempt"], report["first_failure"]) == (3, None)


def test_python_sets_a_rank_after_the_gpu_was_used(machine):
    script = """if True:
        import ctypes, os
        cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
        os.environ.update(RANK="3", WORLD_SIZE="4")
        os.system("echo $RANK")
    """
    assert machine.run([sys.executable, "-c", script]).stdout == "3\n"
    assert jobs(machine)[0][1] == [3]


def test_a_launchers_rank_is_not_replaced_by_one_that_the_program_sets_later(machine):
    machine.run(job("take=2 set=RANK=0"), env={"RANK": "5"})
    assert jobs(machine)[0][1] == [5]
