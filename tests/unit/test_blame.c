#include "analysis/blame.h"
#include "support/stacks.h"
#include "support/text.h"

#define PACKAGES "/home/ada/project/.venv/lib/python3.12/site-packages/"
#define TRAIN "/home/ada/project/train.py"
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

Test(blame, installed_application_before_the_framework)
{
	struct gmt_location runpy = script("/usr/lib/python3.12/runpy.py", 88, "_run_code");
	cr_expect_str_eq(blamed(STACK(allocator(), linear(),
				      script(PACKAGES "server/engine.py", 9, "step"), runpy)),
			 "server/engine.py:9 in step");
	cr_expect_str_eq(blamed(STACK(allocator(), linear(), runpy)),
			 "torch/nn/modules/linear.py:125 in forward");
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

Test(blame, without_debug_information)
{
	struct gmt_location runtime = native("/opt/lib/libcudart.so.12", "cudaMalloc", NULL, 0);
	cr_expect_str_eq(blamed(STACK(runtime, native(APP, "main", NULL, 0))), "main (app+0x1234)");
	cr_expect_str_eq(blamed(STACK(runtime, native(APP, NULL, NULL, 0))), "app+0x1234");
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
