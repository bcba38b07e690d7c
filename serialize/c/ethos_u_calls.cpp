// The one place that knows Arm's core driver for the Ethos-U.
#include "ir/support/diagnostic.hpp"
#include "serialize/c/names.hpp"

namespace rewrite::c {

std::string ethos_u_calls(const Names& names, bool has_fast_scratch) {
  return fmt::format(R"(
#include "ethosu_driver.h"
#ifdef {NAME}_SELF_TEST
#include "pmu_ethosu.h"
static uint64_t npuCycles;
#endif

typedef struct {{
  const int32_t *commands;
  size_t command_bytes;
  const int32_t *weights;
  size_t weight_bytes;
  size_t scratch_bytes;
  size_t fast_scratch_bytes;
}} Delegate;

static size_t wholeLines(size_t bytes) {{ return (bytes + {NAME}_ALIGNMENT - 1) / {NAME}_ALIGNMENT * {NAME}_ALIGNMENT; }}

NOT_INLINED static int runNpu(const {name}_memory_t *memory, const Delegate *delegate, void *scratch) {{
  /* A driver that has fast memory of its own puts that in the last place. */
  uint64_t bases[3] = {{(uintptr_t)delegate->weights, (uintptr_t)scratch, (uintptr_t){fast}}};
  size_t sizes[3] = {{delegate->weight_bytes, delegate->scratch_bytes, delegate->fast_scratch_bytes}};
  struct ethosu_driver *const driver = ethosu_reserve_driver();
  int status;
  if (driver == NULL) return {NAME}_NPU_FAILED;
  if (memory->clean_cache != NULL) {{
    memory->clean_cache(scratch, wholeLines(sizes[1]));
    if (sizes[2] > 0) memory->clean_cache(memory->fast_scratch, wholeLines(sizes[2]));
  }}
#ifdef {NAME}_SELF_TEST
  ETHOSU_PMU_Enable(driver);
  ETHOSU_PMU_CYCCNT_Reset(driver);
  ETHOSU_PMU_CNTR_Enable(driver, ETHOSU_PMU_CCNT_Msk);
#endif
  status = ethosu_invoke_v3(driver, delegate->commands, (int)delegate->command_bytes, bases, sizes, 3, NULL);
#ifdef {NAME}_SELF_TEST
  npuCycles += ETHOSU_PMU_Get_CCNTR(driver);
  ETHOSU_PMU_CNTR_Disable(driver, ETHOSU_PMU_CCNT_Msk);
  ETHOSU_PMU_Disable(driver);
#endif
  ethosu_release_driver(driver);
  if (memory->invalidate_cache != NULL) memory->invalidate_cache(scratch, wholeLines(delegate->scratch_bytes));
  return status == 0 ? {NAME}_OK : {NAME}_NPU_FAILED;
}}
)",
                     fmt::arg("name", names.prefix), fmt::arg("NAME", names.macro),
                     fmt::arg("fast", has_fast_scratch ? "memory->fast_scratch" : "scratch"));
}

}  // namespace rewrite::c
