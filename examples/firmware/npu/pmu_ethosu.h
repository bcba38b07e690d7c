/* The calls for the NPU's cycle counter that a self-test makes. simulated_npu.c stands in for them. */
#ifndef PMU_ETHOSU_H
#define PMU_ETHOSU_H

#include "ethosu_driver.h"

#define ETHOSU_PMU_CCNT_Msk 0x80000000u

void ETHOSU_PMU_Enable(struct ethosu_driver *driver);
void ETHOSU_PMU_Disable(struct ethosu_driver *driver);
void ETHOSU_PMU_CYCCNT_Reset(struct ethosu_driver *driver);
void ETHOSU_PMU_CNTR_Enable(struct ethosu_driver *driver, uint32_t counters);
void ETHOSU_PMU_CNTR_Disable(struct ethosu_driver *driver, uint32_t counters);
uint64_t ETHOSU_PMU_Get_CCNTR(struct ethosu_driver *driver);

#endif
