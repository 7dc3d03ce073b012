// A Vulkan driver that passes lavapipe off as an integrated GPU with Metal's habits:
// - It refuses a 33rd query set.
// - It says that it is Apple's, and ends the program if timestamps are resolved in the submission
//   that samples them. With NOT_APPLE set, it does neither.
// - With DROP=N, it reports submission N as completed and runs none of it.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INTEGRATED_GPU = 1, ERROR_UNKNOWN = -13, MOST_QUERY_SETS = 32, APPLE = 0x106b };

typedef void *Handle;
typedef void *(*Lookup)(Handle, const char *);
typedef struct { uint32_t versions_and_ids[4], device_type; } Properties;
typedef struct { uint32_t type; void *next; Properties properties; } Properties2;
typedef struct {
    uint32_t type; void *next;
    uint32_t wait_count; void *waits, *stages;
    uint32_t buffer_count; void *buffers;
    uint32_t signal_count; void *signals;
} SubmitInfo;

static int query_sets, submissions, is_sampling;

static void disguise(Properties *out) {
    out->device_type = INTEGRATED_GPU;
    if (!getenv("NOT_APPLE")) out->versions_and_ids[2] = APPLE;
}

static void (*real_properties)(Handle, Properties *);
static void properties(Handle device, Properties *out) {
    real_properties(device, out);
    disguise(out);
}

static void (*real_properties2)(Handle, Properties2 *);
static void properties2(Handle device, Properties2 *out) {
    real_properties2(device, out);
    disguise(&out->properties);
}

static int (*real_create_set)(Handle, void *, void *, void *);
static int create_set(Handle device, void *info, void *allocator, void *out) {
    if (query_sets == MOST_QUERY_SETS) return ERROR_UNKNOWN;
    query_sets++;
    return real_create_set(device, info, allocator, out);
}

static void (*real_destroy_set)(Handle, Handle, void *);
static void destroy_set(Handle device, Handle set, void *allocator) {
    query_sets--;
    real_destroy_set(device, set, allocator);
}

static void (*real_sample)(Handle, uint32_t, Handle, uint32_t);
static void sample(Handle commands, uint32_t stage, Handle set, uint32_t query) {
    is_sampling = 1;
    real_sample(commands, stage, set, query);
}

static void (*real_resolve)(Handle, Handle, uint32_t, uint32_t, Handle, uint64_t, uint64_t, uint32_t);
static void resolve(Handle commands, Handle set, uint32_t first, uint32_t count, Handle buffer,
                    uint64_t offset, uint64_t stride, uint32_t flags) {
    if (is_sampling && !getenv("NOT_APPLE")) {
        fputs("timestamps were resolved in the submission that samples them\n", stderr);
        abort();
    }
    real_resolve(commands, set, first, count, buffer, offset, stride, flags);
}

static int (*real_submit)(Handle, uint32_t, const SubmitInfo *, Handle);
static int submit(Handle queue, uint32_t count, const SubmitInfo *infos, Handle fence) {
    const char *drop = getenv("DROP");
    is_sampling = 0;
    if (count == 1 && drop && atoi(drop) == ++submissions) {
        fputs("dropped a submission\n", stderr);
        SubmitInfo empty = *infos;
        empty.buffer_count = 0;
        return real_submit(queue, 1, &empty, fence);
    }
    return real_submit(queue, count, infos, fence);
}

static Lookup real_device_function;
static void *device_function(Handle device, const char *name);

static void *wrapped(void *function, const char *name) {
#define WRAP(vulkan_name, ours) \
    if (function && !strcmp(name, vulkan_name)) return real_##ours = function, ours
    WRAP("vkGetPhysicalDeviceProperties", properties);
    WRAP("vkGetPhysicalDeviceProperties2", properties2);
    WRAP("vkGetPhysicalDeviceProperties2KHR", properties2);
    WRAP("vkCreateQueryPool", create_set);
    WRAP("vkDestroyQueryPool", destroy_set);
    WRAP("vkCmdWriteTimestamp", sample);
    WRAP("vkCmdCopyQueryPoolResults", resolve);
    WRAP("vkQueueSubmit", submit);
    WRAP("vkGetDeviceProcAddr", device_function);
    return function;
}

static void *device_function(Handle device, const char *name) {
    return wrapped(real_device_function(device, name), name);
}

static void *of_lavapipe(const char *symbol) {
    void *lavapipe = dlopen("libvulkan_lvp.so", RTLD_NOW);
    if (!lavapipe) {
        fprintf(stderr, "%s: install mesa-vulkan-drivers\n", dlerror());
        abort();
    }
    return dlsym(lavapipe, symbol);
}

void *vk_icdGetInstanceProcAddr(Handle instance, const char *name) {
    return wrapped(((Lookup)of_lavapipe(__func__))(instance, name), name);
}

void *vk_icdGetPhysicalDeviceProcAddr(Handle instance, const char *name) {
    return wrapped(((Lookup)of_lavapipe(__func__))(instance, name), name);
}

int vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) {
    if (*version > 5) *version = 5;
    return ((int (*)(uint32_t *))of_lavapipe(__func__))(version);
}
