/* dlsym and dlopen themselves. glibc resolves RTLD_NEXT, RTLD_DEFAULT and RUNPATH by its caller's
 * address, so whatever handles the call must be reached by a jump, which C cannot promise. */
#if !defined(__x86_64__)
#error "gpumemtrace supports x86-64 only"
#endif

	.macro	trampoline name, route
	.globl	\name
	.type	\name, @function
\name:
	.cfi_startproc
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
	.cfi_endproc
	.size	\name, . - \name
	.endm

	.text
	trampoline dlsym, gmt_loader_route
	trampoline dlopen, gmt_deepbind_route

	.section .note.GNU-stack, "", @progbits
