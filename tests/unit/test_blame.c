#include "analysis/common/blame.h"
#include "support/stacks.h"
#include "support/text.h"

#define PACKAGES "/home/ada/project/.venv/lib/python3.12/site-packages/"
#define TRAIN "/home/ada/project/train.py"
#define DEPOT "/home/ada/.julia/"
#define APP "/home/ada/project/build/app"

static const char *blamed(const struct gmt_snapshot *snapshot)
{
	return gmt_blame_stack_text(&arena, snapshot, STACK_TOP);
}

static struct gmt_location allocator(void)
{
	return native(PACKAGES "torch/lib/libc10_cuda.so", "c10::cuda::malloc", NULL, 0);
}

static struct gmt_location linear(void)
{
	return script(PACKAGES "torch/nn/modules/linear.py", 125, "forward");
}

Test(blame, innermost_line_of_the_users_script)
{
	cr_expect_str_eq(blamed(STACK(allocator(), linear(), script(TRAIN, 31, "validate"),
				      script(TRAIN, 50, "<module>"))),
			 "train.py:31 in validate");
	cr_expect_str_eq(blamed(STACK(script("<eval_with_key>.3", 5, "forward"),
				      script("/home/ada/project/nets/gpt.py", 50, "<module>"))),
			 "nets/gpt.py:50");
}

Test(blame, what_compilers_generate_wherever_their_caches_are)
{
	struct gmt_location launcher = native("/scratch/t/QX3/__triton_launcher.cpython-312.so",
					      "launch", "/tmp/tmpa1/main.c", 90);
	struct gmt_location graph = script(
		"/scratch/ur/curibnton5jqzzziirvutrng2lczxakvplw2ysqrwh2waeulm6ce.py", 75, "call");
	cr_expect_str_eq(blamed(STACK(launcher, graph, script(TRAIN, 50, "<module>"))),
			 "train.py:50");
	cr_expect_str_eq(blamed(STACK(script("/scratch/ur/cuda_utils.py", 7, "call"),
				      script(TRAIN, 50, "<module>"))),
			 "cuda_utils.py:7 in call");
}

Test(blame, installed_application_before_the_framework)
{
	struct gmt_location runpy = script("/usr/lib/python3.12/runpy.py", 88, "_run_code");
	cr_expect_str_eq(blamed(STACK(allocator(), linear(),
				      script(PACKAGES "server/engine.py", 9, "step"), runpy)),
			 "server/engine.py:9 in step");
	cr_expect_str_eq(blamed(STACK(allocator(), linear(), runpy)),
			 "torch/nn/modules/linear.py:125 in forward");
}

Test(blame, source_that_python_was_given_as_text)
{
	struct gmt_location generated = script("<string>", 115, "__init__");
	struct gmt_location arguments =
		script(PACKAGES "transformers/training_args.py", 9, "__post_init__");
	struct gmt_location command = script("<string>", 3, "<module>");
	cr_expect_str_eq(blamed(STACK(arguments, generated, script(TRAIN, 12, "<module>"))),
			 "train.py:12");
	cr_expect_str_eq(blamed(STACK(script("<attrs generated init Run>", 2, "__init__"),
				      script(TRAIN, 12, "<module>"))),
			 "train.py:12");
	cr_expect_str_eq(blamed(STACK(arguments, generated, command)), "<string>:3");
	cr_expect_str_eq(blamed(STACK(script(PACKAGES "server/worker.py", 9, "step"),
				      script("/usr/lib/python3.12/multiprocessing/spawn.py", 122,
					     "spawn_main"),
				      command)),
			 "server/worker.py:9 in step");
}

Test(blame, julia)
{
	struct gmt_location array = script(DEPOT "packages/CUDA/ja0IX/src/array.jl", 74, "CuArray");
	struct gmt_location base = script("./broadcast.jl", 903, "materialize");
	struct gmt_location layer = script(DEPOT "packages/Flux/9PibT/src/basic.jl", 5, "Dense");
	struct gmt_location library =
		native(DEPOT "artifacts/0123456789abcdef0123456789abcdef01234567/lib/libmagma.so",
		       "magma_malloc", "/workspace/alloc.cpp", 3);
	struct gmt_location product = script(
		"/cache/build/usr/share/julia/stdlib/v1.10/LinearAlgebra/src/matmul.jl", 7, "*");
	cr_expect_str_eq(blamed(STACK(library, array, base, product, layer,
				      script("/home/ada/packages/mine/src/fit.jl", 8, "step!"))),
			 "fit.jl:8 in step!");
	cr_expect_str_eq(blamed(STACK(array, base, layer)), "Flux/src/basic.jl:5 in Dense");
	cr_expect_str_eq(blamed(STACK(array, script("REPL[3]", 1, "top-level scope"), base)),
			 "REPL[3]:1");
}

Test(blame, r_without_lines)
{
	struct gmt_location glue = native("/home/ada/R/4.4/torch/libs/torchpkg.so", "cpp_randn",
					  "/tmp/R.INSTALL/torch/src/gen.cpp", 9);
	struct gmt_location torch = script("<package torch>", 0, "torch_randn");
	struct gmt_location call = script("<torch_randn(n / 2)>", 0, "model$forward");
	cr_expect_str_eq(blamed(STACK(glue, torch, call)), "torch_randn(n / 2) in model$forward");
	cr_expect_str_eq(blamed(STACK(glue, torch, script("<package luz>", 0, "fit"))),
			 "fit (package luz)");
	cr_expect_neq(gmt_blame(STACK(call), STACK_TOP).key,
		      gmt_blame(STACK(script(call.file, 0, "validate")), STACK_TOP).key);
	cr_expect_str_eq(
		blamed(STACK(native("/home/ada/build/libs/libsolver.so", "solve", "/src/s.cu", 4),
			     call)),
		"s.cu:4 in solve");
}

Test(blame, skips_what_the_toolchain_put_in_the_program)
{
	struct gmt_location user = native(APP, "Solver::step(int)", "/src/solver.cu", 12);
	cr_expect_str_eq(
		blamed(STACK(script(NULL, 0, "cuMemAlloc"), native(APP, "__cudart602", NULL, 0),
			     native(APP, "cudaMalloc", NULL, 0),
			     native(APP, "thrust::device_vector<int>::resize", "/opt/t/v.h", 3),
			     user)),
		"solver.cu:12 in Solver::step");
	cr_expect_str_eq(blamed(STACK(native(APP, "__device_stub__Z4fillPf", NULL, 0),
				      native(APP, "fill(float*)", "/src/solver.cu", 3), user)),
			 "solver.cu:12 in Solver::step");
}

Test(blame, skips_rmm_and_cudf_but_not_functions_that_take_their_types)
{
	struct gmt_location user = native(APP, "load(int, cuda::__4::stream_ref)", NULL, 0);
	cr_expect_str_eq(
		blamed(STACK(native("/opt/env/lib/librmm.so", NULL, NULL, 0),
			     native(APP, "rmm::mr::detail::pool<int>::allocate()", NULL, 0),
			     native(APP, "decltype ((a.f)(b)) cuda::mr::__4::__go<int>()", NULL, 0),
			     native(APP, "void* cuda::__4::__override_fn_<int>()", NULL, 0),
			     native(APP, "allocate", "/opt/env/include/rmm/mr/pool.hpp", 5),
			     native("/opt/env/lib/libcudf.so", "gather", NULL, 0), user)),
		"load (app+0x1234)");
}

Test(blame, without_debug_information)
{
	struct gmt_location runtime = native("/opt/lib/libcudart.so.12", "cudaMalloc", NULL, 0);
	cr_expect_str_eq(blamed(STACK(runtime, native(APP, "main", NULL, 0))), "main (app+0x1234)");
	cr_expect_str_eq(blamed(STACK(runtime, native(APP, NULL, NULL, 0))), "app+0x1234");
	cr_expect_str_eq(
		blamed(STACK(runtime, native("/src/extension.so", "run", NULL, 0),
			     native("/opt/env/bin/python3.15", "call", "/build/call.c", 242))),
		"run (extension.so+0x1234)");
	cr_expect_str_eq(gmt_blame_stack_text(&arena, STACK(runtime), GMT_NONE), "(no stack)");
}

Test(blame, key_follows_the_line_and_lasting_key_the_operation)
{
	struct gmt_location relu = script(PACKAGES "torch/nn/functional.py", 7, "relu");
	struct gmt_location line = script(TRAIN, 31, "validate");
	struct gmt_place place = gmt_blame(STACK(linear(), line), STACK_TOP);
	struct gmt_place same_line = gmt_blame(STACK(relu, line), STACK_TOP);
	struct gmt_place moved =
		gmt_blame(STACK(linear(), script("/ci/train.py", 44, "validate")), STACK_TOP);
	struct gmt_place next_line =
		gmt_blame(STACK(linear(), script(TRAIN, 32, "validate")), STACK_TOP);
	cr_expect_eq(place.key, same_line.key);
	cr_expect_neq(place.key, next_line.key);
	cr_expect_eq(place.lasting_key, moved.lasting_key);
	cr_expect_neq(place.lasting_key, same_line.lasting_key);
}

Test(blame, cpp_names_lose_their_parameters_and_no_more)
{
	static const char *const cases[][2] = {
		{ "main::{lambda(Batch&, int)#1}::operator()(Batch&, int) const", "main" },
		{ "load(int)::{lambda()#2}::operator()() const", "load" },
		{ "Task<void (int)>::operator()(int)", "Task<void (int)>::operator()" },
		{ "void Task::operator()<int>(int)", "void Task::operator()<int>" },
		{ "run<main::{lambda()#1}>(int)", "run<main::{lambda()#1}>" },
		{ "(anonymous namespace)::fill(float*)", "(anonymous namespace)::fill" },
		{ "Log::operator<<(int)", "Log::operator<<" },
		{ "apply_operator<void (int)>(int)", "apply_operator<void (int)>" },
		{ "apply_operator()", "apply_operator" },
		{ "fill", "fill" },
	};
	for (size_t i = 0; i < GMT_LENGTH(cases); i++)
		cr_expect_str_eq(blamed(STACK(native(APP, cases[i][0], "/src/a.cu", 1))),
				 gmt_arena_printf(&arena, "a.cu:1 in %s", cases[i][1]));
}

Test(blame, kernel_names)
{
	static const char *const cases[][2] = {
		{ "_Z4fillPf", "fill" },
		{ "_ZL4fillPf", "fill" },
		{ "_ZN2at6native11fill_kernelIfEEvPT_", "fill_kernel" },
		{ "triton_poi_0", "triton_poi_0" },
		{ "_Z", "_Z" },
		{ "_ZN99short", "_ZN99short" },
	};
	for (size_t i = 0; i < GMT_LENGTH(cases); i++)
		cr_expect_str_eq(gmt_blame_kernel_name(&arena, cases[i][0]), cases[i][1]);
}
