#include "textflag.h"

// Fills the vector with a byte.
#define REPEAT(b, vector) MOVL $(b*0x01010101), AX; MOVD AX, vector; PSHUFD $0, vector, vector

// func copyBlocks(out, s []byte) int
TEXT ·copyBlocks(SB), NOSPLIT, $0-56
	MOVQ out_base+0(FP), DI
	MOVQ s_base+24(FP), SI
	MOVQ s_len+32(FP), DX
	REPEAT(0x20, X1)
	REPEAT(0x22, X2)
	REPEAT(0x5c, X3)
	XORL AX, AX

next:
	MOVOU    (SI)(AX*1), X0
	MOVOU    X0, (DI)(AX*1)
	MOVO     X1, X4
	PCMPGTB  X0, X4 // signed, so what is not ASCII is below a space too
	MOVO     X2, X5
	PCMPEQB  X0, X5
	PCMPEQB  X3, X0
	POR      X4, X5
	POR      X5, X0
	PMOVMSKB X0, BX
	TESTL    BX, BX
	JNZ      special
	ADDQ     $16, AX
	CMPQ     AX, DX
	JLT      next
	MOVQ     DX, ret+48(FP)
	RET

special:
	BSFL    BX, BX
	ADDQ    BX, AX
	CMPQ    AX, DX
	CMOVQGT DX, AX
	MOVQ    AX, ret+48(FP)
	RET
