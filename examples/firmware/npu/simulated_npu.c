/* A stand-in for Arm's driver where there is no NPU: in QEMU, or on the desktop. It writes the stream and its regions to
   files in the current folder, and has `rewrite simulate` execute them. $REWRITE may name that program. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pmu_ethosu.h"

enum { WEIGHTS, SCRATCH, FAST_SCRATCH, REGIONS };

static struct ethosu_driver {
  int is_reserved;
} only_driver;

static int run_command(const char *command) {
#if defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
  const uintptr_t text[2] = {(uintptr_t)command, strlen(command)};
  register int operation __asm__("r0") = 0x12; /* semihosting's SYS_SYSTEM */
  register const void *argument __asm__("r1") = text;
  __asm__ volatile("bkpt 0xAB" : "+r"(operation) : "r"(argument) : "memory");
  return operation;
#else
  return system(command);
#endif
}

static int save(const char *path, const void *bytes, size_t count) {
  FILE *file = fopen(path, "wb");
  const int is_written = file != NULL && fwrite(bytes, 1, count, file) == count;
  return file != NULL && fclose(file) == 0 && is_written;
}

static int load(const char *path, void *bytes, size_t count) {
  FILE *file = fopen(path, "rb");
  const int is_read = file != NULL && fread(bytes, 1, count, file) == count;
  return file != NULL && fclose(file) == 0 && is_read;
}

struct ethosu_driver *ethosu_reserve_driver(void) {
  if (only_driver.is_reserved) return NULL;
  only_driver.is_reserved = 1;
  return &only_driver;
}

void ethosu_release_driver(struct ethosu_driver *driver) { driver->is_reserved = 0; }

int ethosu_invoke_v3(struct ethosu_driver *driver, const void *commands, int command_bytes, uint64_t *bases,
                     const size_t *sizes, int regions, void *user) {
  void *region[REGIONS];
  char command[200];
  (void)user;
  if (!driver->is_reserved || regions != REGIONS || (uintptr_t)commands % 16 != 0) return -1;
  for (int i = 0; i < REGIONS; ++i) {
    region[i] = (void *)(uintptr_t)bases[i];
    if (region[i] == NULL || bases[i] % 16 != 0) return -1;
  }
  memset(region[FAST_SCRATCH], 0x5A, sizes[FAST_SCRATCH]); /* the NPU leaves anything there */
  sprintf(command, "\"${REWRITE:-rewrite}\" simulate npu.commands npu.weights npu.before --fast-scratch %lu -o npu.after",
          (unsigned long)sizes[FAST_SCRATCH]);
  return save("npu.commands", commands, (size_t)command_bytes) && save("npu.weights", region[WEIGHTS], sizes[WEIGHTS]) &&
                 save("npu.before", region[SCRATCH], sizes[SCRATCH]) && run_command(command) == 0 &&
                 load("npu.after", region[SCRATCH], sizes[SCRATCH])
             ? 0
             : -1;
}

/* The simulator knows no time, so the counter stays at 0. */
void ETHOSU_PMU_Enable(struct ethosu_driver *driver) { (void)driver; }
void ETHOSU_PMU_Disable(struct ethosu_driver *driver) { (void)driver; }
void ETHOSU_PMU_CYCCNT_Reset(struct ethosu_driver *driver) { (void)driver; }
void ETHOSU_PMU_CNTR_Enable(struct ethosu_driver *driver, uint32_t counters) { (void)driver, (void)counters; }
void ETHOSU_PMU_CNTR_Disable(struct ethosu_driver *driver, uint32_t counters) { (void)driver, (void)counters; }
uint64_t ETHOSU_PMU_Get_CCNTR(struct ethosu_driver *driver) { return (void)driver, 0; }
