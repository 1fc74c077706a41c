/* dlsym and dlopen themselves. glibc resolves RTLD_NEXT, RTLD_DEFAULT and RUNPATH by its caller's
 * address, so whatever handles the call must be reached by a jump, which C cannot promise. */
#if defined(__x86_64__)
	.macro	jump_through route
	endbr64
	pushq	%rdi
	.cfi_adjust_cfa_offset 8
	pushq	%rsi
	.cfi_adjust_cfa_offset 8
	subq	$8, %rsp
	.cfi_adjust_cfa_offset 8
	call	\route
	addq	$8, %rsp
	.cfi_adjust_cfa_offset -8
	popq	%rsi
	.cfi_adjust_cfa_offset -8
	popq	%rdi
	.cfi_adjust_cfa_offset -8
	jmp	*%rax
	.endm
#elif defined(__aarch64__)
	.macro	jump_through route
	hint	#34 /* bti c, in a form that any assembler takes */
	stp	x29, x30, [sp, #-32]!
	.cfi_adjust_cfa_offset 32
	.cfi_rel_offset x29, 0
	.cfi_rel_offset x30, 8
	mov	x29, sp
	stp	x0, x1, [sp, #16]
	bl	\route
	mov	x16, x0 /* Only through x16 and x17 may a jump land on a function's start. */
	ldp	x0, x1, [sp, #16]
	ldp	x29, x30, [sp], #32
	.cfi_restore x29
	.cfi_restore x30
	.cfi_adjust_cfa_offset -32
	br	x16
	.endm
#else
#error "gpumemtrace supports x86-64 and aarch64 only"
#endif

	.macro	trampoline name, route
	.globl	\name
	.type	\name, %function
	.p2align 2
\name:
	.cfi_startproc
	jump_through \route
	.cfi_endproc
	.size	\name, . - \name
	.endm

	.text
	trampoline dlsym, gmt_lookup_route
	trampoline dlopen, gmt_deepbind_route

	.section .note.GNU-stack, "", %progbits
