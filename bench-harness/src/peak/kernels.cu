// A card's ceilings. Each kernel leaves in `out` a figure that is right only if its work was done.
// Blocks have 256 threads.
struct alignas(16) Words {
  unsigned x, y, z, w;
};

// Each thread copies four vectors from the first half of `memory`, which starts as ones, to the second.
extern "C" __global__ void copy(unsigned half, Words *memory, const unsigned *seeds, unsigned *out) {
  size_t first = blockIdx.x * size_t(1024) + threadIdx.x;
  Words values[4];
  for (int i = 0; i < 4; i++) values[i] = memory[first + 256 * i];
  for (int i = 0; i < 4; i++) {
    values[i].w += 1;
    memory[half + first + 256 * i] = values[i];
  }
  if (blockIdx.x == gridDim.x - 1) out[threadIdx.x] = seeds[threadIdx.x] + ((volatile Words *)memory)[half + first + 768].w;
}

template <class T> __global__ void arithmetic(unsigned rounds, T one, const unsigned *seeds, unsigned *out) {
  T sums[8], done = 0;
  for (int s = 0; s < 8; s++) done -= sums[s] = seeds[(threadIdx.x + s) % 256];
  for (unsigned round = 0; round < rounds; round += 32)
#pragma unroll
    for (int i = 0; i < 8 * 32; i++) sums[i % 8] = sums[i % 8] * one + one;
  for (int s = 0; s < 8; s++) done += sums[s];
  bool is_right = done == T(8 * rounds);
  if (blockIdx.x == 0 || !is_right) out[threadIdx.x] = seeds[threadIdx.x] + is_right;
}
