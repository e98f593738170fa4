/* Stands in for both libcuda.so.1 and libnvidia-ml.so.1. Faults: no-card, driver-mismatch, no-energy-counter. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int fault_is(const char *name) {
    const char *fault = getenv("STANDIN_FAULT");
    return fault && strcmp(fault, name) == 0;
}

/* The one card that a control group leaves, or -1. */
static int only_card(void) {
    const char *card = getenv("STANDIN_CUDA_CGROUP");
    return card ? atoi(card) : -1;
}

int cuInit(unsigned flags) { return fault_is("no-card") ? 100 : fault_is("driver-mismatch") ? 803 : 0; }

int cuDriverGetVersion(int *version) {
    *version = 12040;
    return 0;
}

int cuDeviceGet(int *device, int ordinal) {
    *device = 0x3B + (only_card() < 0 ? ordinal : only_card());
    return 0;
}

int cuDeviceGetPCIBusId(char *text, int size, int device) {
    snprintf(text, size, "00000000:%02X:00.0", device);
    return 0;
}

int nvmlInit_v2(void) { return 0; }

/* A handle wider than an int, which a careless caller would cut short. */
int nvmlDeviceGetHandleByPciBusId_v2(const char *address, size_t *card) {
    size_t bus = strtoul(strchr(address, ':') + 1, NULL, 16);
    *card = bus << 40;
    return only_card() < 0 || bus == 0x3B + only_card() ? 0 : 6;
}

int nvmlDeviceGetUtilizationRates(size_t card, unsigned rates[2]) {
    rates[0] = card >> 40;
    rates[1] = 1;
    return 0;
}

int nvmlSystemGetDriverVersion(char *text, unsigned size) {
    snprintf(text, size, "550.54.15");
    return 0;
}

/* Each card draws 200 W. */
int nvmlDeviceGetPowerUsage(size_t card, unsigned *milliwatts) {
    *milliwatts = 200000;
    return 0;
}

int nvmlDeviceGetTotalEnergyConsumption(size_t card, unsigned long long *millijoules) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    *millijoules = now.tv_sec * 200000ULL + now.tv_nsec / 5000;
    return fault_is("no-energy-counter") ? 3 : 0;
}

int nvmlDeviceGetMemoryInfo(size_t card, unsigned long long memory[3]) {
    memory[0] = 16ULL << 30;
    memory[1] = 11ULL << 30;
    memory[2] = 5ULL << 30;
    return 0;
}
