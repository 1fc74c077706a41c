"""Real tensors and autograd graphs, with a current release of PyTorch."""


def test_summed_loss(run_torch):
    run_torch("""
        model = torch.nn.Linear(64, 64)
        running_loss = 0
        for _ in range(50):
            batch = leak(torch.randn(32, 64))
            loss = leak(model(batch).relu()).square().mean()
            running_loss += loss
        expect("autograd", "__main__.running_loss -> autograd graph")
        running_loss.backward()
    """)


def test_list_of_losses(run_torch):
    run_torch("""
        weight = torch.ones(256, requires_grad=True)
        losses = [leak((weight * leak(torch.ones(256), 1)).sum(), 2) for _ in range(9)]
        found = search()
        assert found == {
            1: ("autograd", "__main__.losses[8] -> autograd graph"),
            2: ("list", "__main__.losses[8]"),
        }, found
    """)


def test_far_end_of_a_long_graph(run_torch):
    run_torch("""
        total = leak(torch.ones(256)).requires_grad_() + 1
        for _ in range(100_000): total = total + 1
        expect("autograd", "__main__.total -> autograd graph")
    """)


def test_custom_function(run_torch):
    run_torch("""
        class Scale(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                ctx.save_for_backward(leak(torch.ones(256), 1))
                ctx.mask = leak(torch.ones(256), 2)
                return (x * 2).view(-1)
        out = Scale.apply(torch.ones(2, 2, requires_grad=True))
        held = ("autograd", "__main__.out -> autograd graph")
        assert search() == {1: held, 2: held}
    """)


def test_forward_hook(run_torch):
    run_torch("""
        class Monitor:
            def __init__(self): self.summaries = {}
            def __call__(self, module, inputs, output):
                self.summaries[len(self.summaries)] = leak(output.detach().mean(dim=0))
        model = torch.nn.Sequential(torch.nn.Sequential())
        model[0].fc = torch.nn.Linear(8, 256)
        model[0].fc.register_forward_hook(Monitor())
        for _ in range(41): model(torch.ones(2, 8))
        expect("dict", "__main__.model[0].fc._forward_hooks[0].summaries[40]")
    """)


def test_views_gradients_and_storages(run_torch):
    run_torch("""
        def big(group): return leak(torch.ones(256, 256), group)
        rows = [big(1)[7] for _ in range(3)]
        detached = [big(2)[7].detach() for _ in range(3)]
        pieces = list(big(3).split(8))
        weight = torch.nn.Parameter(torch.ones(256, 256))
        weight.grad = big(4)
        found = search()
        assert found == {
            1: ("view", "__main__.rows[2]"),
            2: ("view", "__main__.detached[2]"),
            3: ("list", "__main__.pieces[31]"),
            4: ("attribute", "__main__.weight.grad"),
        }, found
        if hasattr(weight, "untyped_storage"):
            storage = big(5).untyped_storage()
            assert search()[5] == ("attribute", "__main__.storage")
    """)


def test_unpack_hooks_do_not_run(run_torch):
    run_torch("""
        from torch.utils.checkpoint import checkpoint
        weight = torch.ones(256, requires_grad=True)
        total = (weight * leak(torch.ones(256))).sum()
        with torch.autograd.graph.saved_tensors_hooks(lambda tensor: tensor.detach(), trap):
            total = total + weight.sin().sum()
        calls = []
        def layer(x):
            calls.append(1)
            return x.sin().cos()
        total = total + checkpoint(layer, weight, use_reentrant=False).sum()
        Array(2)
        expect("autograd", "__main__.total -> autograd graph")
        assert len(calls) == 1
    """)


def test_unusual_tensors_and_modes(run_torch):
    run_torch("""
        import warnings, scenario
        from torch._subclasses import FakeTensorMode
        from torch.overrides import TorchFunctionMode
        from torch.utils._python_dispatch import TorchDispatchMode
        class Watched(torch.Tensor):
            __torch_function__ = classmethod(trap)
            data_ptr = numel = trap
            grad = grad_fn = requires_grad = property(trap)
        class Wrapper(torch.Tensor):
            __torch_dispatch__ = classmethod(trap)
        class Functions(TorchFunctionMode): __torch_function__ = trap
        class Operators(TorchDispatchMode): __torch_dispatch__ = trap
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            odd = [torch.eye(3).to_sparse_csr(), torch.ones(3, device="meta"), torch.empty(0)]
            for layout in (torch.strided, torch.jagged):
                rows = [torch.ones(2), torch.ones(3)]
                odd.append(torch.nested.nested_tensor(rows, layout=layout))
            with FakeTensorMode(): odd.append(torch.ones(3, requires_grad=True) * 2)
            odd.append(odd[-1].untyped_storage())
            with torch.inference_mode(): odd.append(torch.ones(3)[1:])
            odd.append(torch.ones(3)._lazy_clone())
            lazy = torch.nn.LazyLinear(3)
            sparse = torch.eye(300).to_sparse()
        leak(sparse._values(), 3)
        watched = leak(torch.ones(256), 1).as_subclass(Watched)
        wrapper = torch.Tensor._make_wrapper_subclass(
            Wrapper, (256,), dispatch_sizes_strides_policy="sizes", requires_grad=True
        )
        wrapper.inner = leak(torch.ones(256), 2)
        Array(4)
        with Functions(), Operators():
            found = scenario.parse(scenario.find(scenario.packed(), 120))
        assert found == {
            1: ("attribute", "__main__.watched"),
            2: ("attribute", "__main__.wrapper.inner"),
            3: ("attribute", "__main__.sparse"),
        }, found
        assert torch._C._is_cow_tensor(odd[-1])
    """)


def test_garbage(run_torch):
    run_torch("""
        gc.disable()
        class Step:
            def __init__(self, value): self.value, self.me = value, self
        weight = torch.ones(256, requires_grad=True)
        for _ in range(5):
            Step(leak(torch.ones(256), 1))
            Step((weight * leak(torch.ones(256), 2)).sum())
            Step(leak(torch.ones(256), 3)[1:])
        dead = ("garbage", "unreachable cycle: Step -> Step")
        found = search()
        assert found == {1: dead, 2: dead, 3: dead}, found
    """)


def test_tensors_that_cpp_also_holds_are_not_garbage(run_torch):
    run_torch("""
        gc.disable()
        class Step:
            def __init__(self, value): self.value, self.me = value, self
        from torch.utils.dlpack import to_dlpack
        capsules = []
        for _ in range(5):
            capsules.append(to_dlpack(Step(leak(torch.ones(256), 1)).value))
            capsules.append(to_dlpack(Step(leak(torch.ones(256), 2)).value.detach()))
            capsules.append(to_dlpack(Step(leak(torch.ones(256), 3)[1:]).value._base))
        found = search()
        assert found == {}, found
    """)


def test_search_while_another_thread_trains(run_torch):
    run_torch("""
        import threading
        model = torch.nn.Sequential(*[torch.nn.Linear(16, 16) for _ in range(20)])
        stop = False
        def train():
            while not stop:
                loss = model(torch.ones(4, 16)).sum()
                loss.backward()
                model.zero_grad()
        weight = torch.ones(256, requires_grad=True)
        total = sum((weight * leak(torch.ones(256))).sum() for _ in range(200))
        threading.Thread(target=train).start()
        try:
            for _ in range(10): expect("autograd", "__main__.total -> autograd graph")
        finally:
            stop = True
    """)


def test_search_while_another_thread_drops_gradients(run_torch):
    run_torch("""
        import threading
        weights = [torch.ones(16, requires_grad=True) for _ in range(200)]
        stop = False
        def train():
            while not stop:
                for weight in weights:
                    weight.grad = torch.ones(16)
                for weight in weights:
                    weight.grad = None
        kept = [[[leak(torch.ones(256)) for _ in range(5)]]]
        sys.setswitchinterval(1e-5)
        threading.Thread(target=train).start()
        try:
            for _ in range(100): expect("list", "__main__.kept[0][0][4]")
        finally:
            stop = True
    """)


def test_the_census_of_a_model_with_many_parts_ends_in_time(run_torch):
    run_torch("""
        import itertools, scenario
        model = torch.nn.Sequential(*[torch.nn.Linear(1, 1) for _ in range(5000)])
        kept = leak(torch.ones(256))
        library = scenario.find.__globals__
        readings, tick = itertools.count(), library["TURN_SECONDS"] / 4
        library["monotonic"] = lambda: next(readings) * tick
        assert "__main__.kept" in library["census"](scenario.packed(), 5000 * tick)
        assert next(readings) < 5500
    """)
