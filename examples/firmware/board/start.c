/* Starts a program on QEMU's mps3-an547, whose files and console are those of the machine that runs QEMU. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

extern char bss_start[], bss_end[], stack_top[];
void initialise_monitor_handles(void);
int main(void);

void start(void) {
  *(volatile uint32_t *)0xE000ED88 |= 0xFu << 20; /* turns on floating point and Helium */
  __asm__ volatile("dsb\n isb" ::: "memory");
  memset(bss_start, 0, (size_t)(bss_end - bss_start));
  initialise_monitor_handles();
  exit(main());
}

static void fault(void) { _Exit(99); }

__attribute__((section(".vectors"), used)) static const struct {
  char *stack;
  void (*handlers[6])(void);
} vectors = {stack_top, {start, fault, fault, fault, fault, fault}};

void _fini(void) {}
