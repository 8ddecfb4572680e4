// SPDX-License-Identifier: MIT
/* A first program: multiply a 2x3 matrix by a 3x2 one. */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include <npu.h>

enum {
	M = 2,
	K = 3,
	N = 2
};

int main(void)
{
	static const int8_t inputs[M][K] = { { 1, 2, 3 }, { 4, 5, 6 } };
	static const int8_t weights[K][N] = { { 1, -1 }, { 10, -10 }, { 100, -100 } };
	struct npu_weights_desc packing = { .type = NPU_S8, .k = K, .n = N, .data = weights };
	struct npu_matmul_desc product = { .m = M };
	struct npu_device *dev;
	int32_t *y;
	int8_t *x;

	if (npu_open(NULL, &dev) || npu_weights_create(dev, &packing, &product.weights))
		errx(1, "%s", npu_last_error());

	/* The CPU and the device use this memory through the same pointers. */
	x = npu_alloc(dev, sizeof(inputs));
	y = npu_alloc(dev, sizeof(*y) * M * N);
	if (!x || !y)
		errx(1, "%s", npu_last_error());
	memcpy(x, inputs, sizeof(inputs));

	product.x = (struct npu_input){ x, NPU_S8 };
	product.y = (struct npu_output){ y, NPU_S32 };
	if (npu_matmul(dev, &product))
		errx(1, "%s", npu_last_error());
	printf("%d %d\n%d %d\n", y[0], y[1], y[2], y[3]);

	npu_close(dev); /* frees the memory and the weights too */
	return 0;
}
