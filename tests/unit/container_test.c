#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "collect/cgroup/container.h"
#include "collect/cgroup/container_path.h"

#define ID "ab12000000000000000000000000000000000000000000000000000000000001"
#define OTHER_ID "ab34000000000000000000000000000000000000000000000000000000000002"
#define UID "0f3c1a2b-4d8b-4c43-9eaa-d7acddc25247"
#define UID_IN_SLICE "0f3c1a2b_4d8b_4c43_9eaa_d7acddc25247"
#define STATIC_UID "5d3c1a2b4d8b4c439eaad7acddc25247"
#define IN_POD(id) "/kubepods/burstable/pod" UID "/" id
#define POD_SLICE "kubepods-burstable-pod" UID_IN_SLICE ".slice"

struct fixture {
    char folder[32];
    struct live_options options;
    struct layout *layout;
    struct snapshot *snapshot;
    struct containers *containers;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = memory_new(1, sizeof(*fixture));

    strcpy(fixture->folder, "/tmp/container_test.XXXXXX");
    if (!mkdtemp(fixture->folder) || chdir(fixture->folder))
        return -1;
    setenv("BPFPMU_LOG_DIR", "log", 1);
    setenv("BPFPMU_DOCKER_ROOT", "docker", 1);
    setenv("BPFPMU_PODMAN_ROOT", "podman", 1);
    setenv("BPFPMU_CONTAINERD_TASKS", "containerd", 1);
    unsetenv("BPFPMU_POD");
    unsetenv("BPFPMU_NAMESPACE");
    fixture->options = (struct live_options){.sysfs = "sys", .procfs = "proc"};
    fixture->layout = layout_new();
    fixture->snapshot = snapshot_new(fixture->layout);
    fixture->containers = containers_new(&fixture->options);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    int error = chdir("/") || nftw(fixture->folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);

    containers_free(fixture->containers);
    snapshot_free(fixture->snapshot);
    layout_free(fixture->layout);
    free(fixture);
    return error;
}

static void put(const char *path, const char *text)
{
    char *folders = memory_strdup(path);

    for (char *slash = folders; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(folders, 0700);
    }
    free(folders);
    FILE *file = fopen(path, "w");

    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void assert_names(struct fixture *fixture, const char *cgroup, const char *expected)
{
    struct identity who = {.pid = 7, .cgroup = cgroup};

    containers_identify(fixture->containers, fixture->snapshot, &who);
    char *names =
        memory_printf("%s/%s/%s", who.pod_namespace ?: "-", who.pod ?: "-", who.container ?: "-");

    assert_non_null(who.container_id);
    assert_string_equal(names, expected);
    free(names);
}

static void finds_the_id_under_every_runtime_and_driver(void **state)
{
    static const char *const cases[][2] = {
        {"/docker/" ID, ""},
        {"/system.slice/docker-" ID ".scope", ""},
        {"/system.slice/docker-" ID ".scope/init", ""},
        {"/default/" ID, ""},
        {"/system.slice/nerdctl-" ID ".scope", ""},
        {"/libpod_parent/libpod-" ID, ""},
        {"/libpod_parent/" OTHER_ID "/libpod-" ID, ""},
        {"/machine.slice/machine-libpod_pod_" OTHER_ID ".slice/libpod-" ID ".scope/container", ""},
        {"/system.slice/web.service/libpod-payload-" ID, ""},
        {IN_POD(ID), UID},
        {IN_POD("crio-" ID), UID},
        {"/kubepods/pod" STATIC_UID "/" ID, STATIC_UID},
        {"/kubepods.slice/kubepods-burstable.slice/" POD_SLICE "/cri-containerd-" ID ".scope", UID},
        {"/kubepods.slice/" POD_SLICE "/crio-" ID ".scope/container", UID},
        {"/system.slice/containerd.service/" POD_SLICE ":cri-containerd:" ID, UID},
        {"/docker/" OTHER_ID IN_POD(ID), UID},
        {IN_POD(OTHER_ID) "/docker/" ID, ""},
        {"/../" ID, ""},
    };
    struct container_path path;

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_true(container_path_parse(cases[i][0], &path));
        assert_string_equal(path.id, ID);
        assert_string_equal(path.pod_uid, cases[i][1]);
    }
}

#define ECS_TASK "5d1c0a7e9b3f4c62a8e0f1d2c3b4a596"
#define HANDLE "6f265890-5165-7fab-6b52-18d1"

static void finds_containers_whose_ids_are_no_hashes(void **state)
{
    static const char *const cases[][3] = {
        {"/ecs/" ECS_TASK "/" ECS_TASK "-2741093856", ECS_TASK "-2741093856", "-/-/-"},
        {"/ecs/" ECS_TASK "/" ID, ID, "-/-/-"},
        {"/garden/" HANDLE, HANDLE, "-/-/-"},
        {"/system.slice/garden.service/garden/bad/" HANDLE "/init", HANDLE, "-/-/-"},
        {"/lxc.payload.web/system.slice/cron.service", "lxc/web", "-/-/web"},
        {"/lxc.payload/db", "lxc/db", "-/-/db"},
        {"/lxc.payload.a/lxc.payload.db", "lxc/a/lxc/db", "-/-/db"},
        {"/lxc.payload.c/supervisor", "lxc/c", "-/-/c"},
        {"/machine.slice/machine-db.scope", "machine/db", "-/-/db"},
        {"/lxc/100/ns/init.scope", "lxc/100", "-/-/100"},
        {"/lxc.payload.web/system.slice/docker-" ID ".scope", ID, "-/-/-"},
        {"/machine.slice/systemd-nspawn@build.service/payload/init.scope", "machine/build",
         "-/-/build"},
        {"/machine.slice/machine-my\\x2dbox.scope/payload", "machine/my-box", "-/-/my-box"},
        {"/nomad.slice/share.slice/" UID ".redis.scope", UID ".redis", "-/-/redis"},
        {"/nomad/" UID ".api", UID ".api", "-/-/api"},
        {"/default/plain/below", "default/plain", "-/-/plain"},
    };
    struct fixture *fixture = *state;

    put("containerd/default/plain/config.json", "{}");
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct identity who = {.cgroup = cases[i][0]};

        containers_identify(fixture->containers, fixture->snapshot, &who);
        assert_string_equal(who.container_id ?: "the host", cases[i][1]);
        assert_names(fixture, cases[i][0], cases[i][2]);
    }
    struct identity stranger = {.cgroup = "/batch/plain"};

    containers_identify(fixture->containers, fixture->snapshot, &stranger);
    assert_null(stranger.container_id);
}

static void names_come_from_containerds_bundles(void **state)
{
    put("containerd/k8s.io/" ID "/config.json",
        "{\"annotations\":{\"io.kubernetes.cri.container-name\":\"app\",\"io.kubernetes.cri."
        "sandbox-name\":\"web\",\"io.kubernetes.cri.sandbox-namespace\":\"shop\"}}");
    put("containerd/default/" OTHER_ID "/config.json",
        "{\"annotations\":{\"nerdctl/name\":\"db\"}}");
    assert_names(*state, IN_POD(ID), "shop/web/app");
    assert_names(*state, "/default/" OTHER_ID, "-/-/db");
}

static void takes_no_pod_or_monitor_for_a_container(void **state)
{
    static const char *const cases[] = {
        "",
        "/",
        "/kubepods/burstable/pod" UID,
        "/kubepods.slice/" POD_SLICE "/crio-conmon-" ID ".scope",
        "/machine.slice/libpod-conmon-" ID ".scope",
        "/machine.slice/machine-libpod_pod_" ID ".slice",
        "/libpod_parent/" ID "/conmon",
        "/system.slice/var-lib-docker-containers-" ID "-mounts-shm.mount",
        "/docker/" ID "0",
        "/ecs/" ECS_TASK,
        "/garden/good",
        "/system.slice/garden.service",
        "/lxc.monitor.web",
        "/lxc.monitor/100",
        "/lxc",
        "/machine.slice/machine-qemu\\x2d1\\x2dguest.scope/libvirt/vcpu0",
        "/machine.slice/systemd-nspawn@build.service/supervisor",
        "/system.slice/nomad.service",
    };
    struct container_path path;

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_false(container_path_parse(cases[i], &path));
}

static void names_come_from_the_kubelets_logs(void **state)
{
    put("log/containers/web-5d9_shop_side-car-" ID ".log", "");
    put("log/containers/stray", "");
    put("log/containers/a_b_c", "");
    put("log/pods/shop_web-5d9_" UID, "");
    put("podman/overlay-containers/containers.json", "[{\"id\":\"" ID "\",\"names\":[\"k8s_x\"]}]");
    assert_names(*state, IN_POD(ID), "shop/web-5d9/side-car");
    assert_names(*state, IN_POD(OTHER_ID), "shop/web-5d9/-");
}

static void names_come_from_docker_and_podman(void **state)
{
    put("docker/containers/" ID "/config.v2.json",
        "{\"Size\":18446744073709551615,\r\n\"Name\":\"/db\"}");
    put("podman/overlay-containers/containers.json", "[7,{\"id\":3},{\"id\":\"x\",\"names\":[]}]");
    put("podman/overlay-containers/volatile-containers.json",
        "[{\"id\":\"" OTHER_ID "\",\"names\":[\"cache\",\"alias\"]}]");
    assert_names(*state, "/docker/" ID, "-/-/db");
    assert_names(*state, "/libpod_parent/libpod-" OTHER_ID, "-/-/cache");
}

static void a_sidecar_has_its_environment_and_its_neighbours_mounts(void **state)
{
    setenv("BPFPMU_POD", "web", 1);
    setenv("BPFPMU_NAMESPACE", "shop", 1);
    put("proc/7/mountinfo", "1 0 8:1 /kubelet/pods/" UID "/etc-hosts /etc/hosts rw\n"
                            "2 0 8:1 /kubelet/pods/" UID "/containers/app/0f3c /dev/t rw\n");
    assert_names(*state, IN_POD(ID), "shop/web/app");
    assert_names(*state, "/kubepods/pod" STATIC_UID "/" OTHER_ID, "shop/web/-");
}

static void a_name_written_late_is_found_and_outlives_its_file(void **state)
{
    struct fixture *fixture = *state;

    put("docker/containers/" ID "/config.v2.json", "{\"Name\":\"/d");
    assert_names(fixture, "/docker/" ID, "-/-/-");
    put("docker/containers/" ID "/config.v2.json", "{\"Name\":\"/db\"}");
    containers_prune(fixture->containers);
    assert_names(fixture, "/docker/" ID, "-/-/db");
    unlink("docker/containers/" ID "/config.v2.json");
    containers_prune(fixture->containers);
    assert_names(fixture, "/docker/" ID, "-/-/db");
    for (int interval = 0; interval < 100; interval++)
        containers_prune(fixture->containers);
    assert_names(fixture, "/docker/" ID, "-/-/-");
}

#define CONTAINERS_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_id_under_every_runtime_and_driver),
        cmocka_unit_test(takes_no_pod_or_monitor_for_a_container),
        CONTAINERS_TEST(names_come_from_the_kubelets_logs),
        CONTAINERS_TEST(names_come_from_docker_and_podman),
        CONTAINERS_TEST(names_come_from_containerds_bundles),
        CONTAINERS_TEST(finds_containers_whose_ids_are_no_hashes),
        CONTAINERS_TEST(a_sidecar_has_its_environment_and_its_neighbours_mounts),
        CONTAINERS_TEST(a_name_written_late_is_found_and_outlives_its_file),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
