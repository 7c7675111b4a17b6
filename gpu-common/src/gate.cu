// Holds a stream until the host sets flags[0], or else sets flags[1] after `limit` ticks.
static __device__ unsigned long long ticks() {
#if defined(__HIPCC_RTC__)
  return wall_clock64();
#else
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
#endif
}

extern "C" __global__ void kernmark_gate(volatile unsigned *flags, unsigned long long limit) {
  for (unsigned long long start = ticks(); !flags[0];)
    if (ticks() - start > limit) {
      flags[1] = 1;
      __threadfence_system();
      return;
    }
}
