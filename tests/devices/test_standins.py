"""The stand-ins refuse what the real devices would, or passing on them would mean nothing."""

import sys

PRELUDE = """
import torch
def refused(words, action):
    try:
        action()
    except RuntimeError as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"not refused: {words}")
"""


def check(host, script):
    with host.spawn(sys.executable, "-c", f"{PRELUDE}\nif True:\n{script}\n    print('all refused')") as process:
        outcome = host.finish(process)
    assert outcome.status == 0 and outcome.stdout.endswith("all refused\n"), outcome
    return outcome


def test_gaudi_wants_tensors_on_a_free_card_and_each_mark_step(host):
    script = """
    import os, habana_frameworks.torch.core as core, habana_frameworks.torch.hpu as hpu
    assert hpu.is_available() and hpu.device_count() == 2
    os.environ.update(HLS_MODULE_ID="0", HABANA_VISIBLE_MODULES="0,1")
    refused("in use", hpu.get_device_name)
    os.environ["HLS_MODULE_ID"] = "1"
    net, x = torch.nn.Linear(3, 2).to("hpu"), torch.ones(4, 3)
    refused("same device", lambda: net(x))
    x = x.to("hpu")
    update = torch.optim.SGD(net.parameters(), lr=0.1, foreach=False).step
    net(x).sum().backward()
    refused("between the backward pass and the optimizer", update)
    core.mark_step()
    update()
    refused("after the optimizer's step", lambda: net(x))
    core.mark_step()
    logits = net(x)
    refused("before a result is read", logits.cpu)
    core.mark_step()
    assert logits.cpu().shape == (4, 2)
    """
    with host.with_gaudi(lazy=True).busy("hpu-0"):
        assert "HABANA PT BRIDGE" in check(host, script).stdout


def test_gaudi_picks_a_module_at_its_import_and_swaps_a_busy_one(host):
    script = """
    import os, habana_frameworks.torch.hpu as hpu
    assert os.environ["HLS_MODULE_ID"] == "1"
    hpu.synchronize()
    """
    with host.with_gaudi().set(LOCAL_RANK=1, WORLD_SIZE=2).busy("hpu-1"):
        check(host, script)
    assert host.journal() == ["take hpu-0"]


def test_a_ve_has_no_kernels_for_a_net_outside_sol_and_takes_every_visible_card(host):
    script = """
    import veda.pytorch, sol
    net = torch.nn.Linear(3, 2)
    model = sol.optimize(net)
    refused("would run this on the host", lambda: model(torch.ones(4, 3)))
    x = torch.ones(4, 3).to("ve")
    refused("Could not run", lambda: net.to("ve")(x))
    refused("Could not run", lambda: x.lerp(x, 0.5))
    logits = model.to("ve")(x)
    refused("Could not run", lambda: torch.nn.functional.cross_entropy(logits, torch.zeros(4).long().to("ve")))
    sol.device.set("ve", 0)
    refused("takes host tensors", lambda: model(x))
    """
    assert "nc++" in check(host.with_aurora(), script).stdout
    assert {"take ve-0", "take ve-1"} <= set(host.journal())


def test_the_older_sol_wants_its_inputs_declared(host):
    script = """
    import sol.pytorch as sol
    model = sol.optimize(torch.nn.Linear(3, 2), sol.input([0, 3]), batch_size=4)
    sol.device.set(sol.device.ve, 0)
    assert model(torch.ones(5, 3)).shape == (5, 2)
    refused("compiled for", lambda: model(torch.ones(5, 3), torch.ones(5, 3)))
    refused("needs batch_size", lambda: sol.optimize(model, sol.input([0, 3])))
    """
    check(host.with_aurora(["sol"], STANDIN_SOL="old"), script)


def test_a_cuda_capture_runs_nothing_freezes_numbers_and_allows_no_wait(host):
    script = """
    x = torch.ones(1, 1, 2, 2).to("cuda")
    refused("TF32", lambda: torch.conv2d(x, x))
    refused("same device", lambda: x + x.to("cuda:1"))
    refused("non-default stream", torch.cuda.CUDAGraph().capture_begin)
    torch.cuda.set_stream(torch.cuda.Stream())
    for wait in (x.cpu, x.sum().item, torch.cuda.synchronize, lambda: torch.ones(1).to("cuda")):
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin()
        refused("not permitted", wait)
        refused("previous error", graph.capture_end)
    graph.capture_begin()
    total = x.mul_(2).sum()
    graph.capture_end()
    assert x.sum().item() == 4 != total.item() != 8
    graph.replay()
    graph.replay()
    assert total.item() == 16
    """
    check(host.with_nvidia(), script)
    assert host.journal().count("replay") == 2
