// A global object frees its buffer after main, when the runtime has already shut down.
// expect: passes
#include <cuda_runtime.h>

static struct Table {
	void *cells = nullptr;
	~Table()
	{
		cudaFree(cells);
	}
} table;

int main()
{
	return cudaMalloc(&table.cells, 16 << 20);
}
