/* Spots a keyword in one second of sound, with the C that `rewrite compile -o kws.c` wrote. */
#include <math.h>
#include <stdio.h>

#include "kws.h"

/* What a microphone and its signal processing would give. */
static const float features[KWS_INPUT0_SIZE] = {
#include "features.inc"
};

static const char *const keywords[KWS_OUTPUT0_SIZE] = {"down", "go",   "left", "no",  "off",     "on",
                                                       "right", "stop", "up",   "yes", "silence", "unknown"};

/* The NPU must be able to reach it, so it can't lie in the processor's tightly coupled memory. */
static uint8_t arena[KWS_ARENA_BYTES] __attribute__((aligned(KWS_ALIGNMENT), section(".bss.sram")));

static const kws_memory_t memory = {.arena = arena};

static kws_input0_t code_of(float feature) {
  const float code = nearbyintf(feature / KWS_INPUT0_SCALE) + KWS_INPUT0_ZERO_POINT;
  return (kws_input0_t)fminf(fmaxf(code, INT8_MIN), INT8_MAX);
}

int main(void) {
  if (kws_self_test(&memory) != KWS_OK) return 1;

  for (int i = 0; i < KWS_INPUT0_SIZE; ++i) kws_input0(&memory)[i] = code_of(features[i]);
  if (kws_forward(&memory) != KWS_OK) return 1;

  const kws_output0_t *scores = kws_output0(&memory);
  int best = 0;
  for (int i = 1; i < KWS_OUTPUT0_SIZE; ++i) {
    if (scores[i] > scores[best]) best = i;
  }
  printf("keyword: %s\n", keywords[best]);
  return 0;
}
