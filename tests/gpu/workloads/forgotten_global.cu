// A global object with a destructor does not excuse the forgotten buffer that lies beside it.
// expect: fails
#include <cuda_runtime.h>

#include <string>

std::string name = "a name too long to be stored inside the string";
void *scratch;

int main()
{
	return cudaMalloc(&scratch, 16 << 20); // expect: finding unfreed
}
