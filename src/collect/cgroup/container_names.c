#include "collect/cgroup/container_names.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/name_list.h"

#define CRI "io.kubernetes.cri."

static const char *setting(const char *variable, const char *fallback)
{
    const char *value = getenv(variable);

    return value && *value ? value : fallback;
}

static json_t *load_json(char *path)
{
    json_t *json = json_load_file(path, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);

    free(path);
    return json;
}

static void add_names(json_t *names, const char *key, const char *container, const char *pod,
                      const char *pod_namespace)
{
    json_object_set_new(names, key,
                        json_pack("{s:s*,s:s*,s:s*}", "container", container, "pod", pod,
                                  "namespace", pod_namespace));
}

/* POD_NAMESPACE_CONTAINER-ID.log. Kubernetes allows no _ in a name. */
static void add_container_log(json_t *names, char *file)
{
    const char *pod = strsep(&file, "_");
    const char *pod_namespace = strsep(&file, "_");
    char *id = file ? strrchr(file, '-') : NULL;

    if (!id)
        return;
    *id++ = '\0';
    add_names(names, strsep(&id, "."), file, pod, pod_namespace);
}

/* NAMESPACE_POD_UID, which also names the pod of a sandbox: that has no log. */
static void add_pod_log(json_t *names, char *file)
{
    const char *pod_namespace = strsep(&file, "_");
    const char *pod = strsep(&file, "_");

    if (file)
        add_names(names, file, NULL, pod, pod_namespace);
}

static void add_kubelet_logs(json_t *names, const char *folder, void (*add)(json_t *, char *))
{
    struct names files = names_in_folder("%s/%s", setting("BPFPMU_LOG_DIR", "/var/log"), folder);

    for (size_t i = 0; i < files.count; i++)
        add(names, files.items[i]);
    names_release(&files);
}

static const char *podman_root(void)
{
    return setting("BPFPMU_PODMAN_ROOT", "/var/lib/containers/storage");
}

static const char *containerd_tasks(void)
{
    return setting("BPFPMU_CONTAINERD_TASKS", "/run/containerd/io.containerd.runtime.v2.task");
}

static void add_podman_list(json_t *names, const char *folder, const char *file)
{
    json_t *list = load_json(memory_printf("%s/%s/%s", podman_root(), folder, file));

    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *id, *name;

        if (!json_unpack(json_array_get(list, i), "{s:s,s:[s]}", "id", &id, "names", &name))
            add_names(names, id, name, NULL, NULL);
    }
    json_decref(list);
}

json_t *container_catalog_read(void)
{
    json_t *catalog = memory_check(json_object());
    struct names folders = names_in_folder("%s", podman_root());

    /* CRI-O shares Podman's lists, so the kubelet's plainer names come last and replace those. */
    for (size_t i = 0; i < folders.count; i++) {
        /* The first word is the storage driver's. */
        if (fnmatch("*-containers", folders.items[i], 0))
            continue;
        add_podman_list(catalog, folders.items[i], "containers.json");
        add_podman_list(catalog, folders.items[i], "volatile-containers.json");
    }
    names_release(&folders);
    add_kubelet_logs(catalog, "containers", add_container_log);
    add_kubelet_logs(catalog, "pods", add_pod_log);
    return catalog;
}

static void offer(char **name, const char *value)
{
    if (!*name && value && *value)
        *name = memory_strdup(value);
}

static void offer_listed(struct container_names *names, const json_t *listed)
{
    offer(&names->container, json_string_value(json_object_get(listed, "container")));
    offer(&names->pod, json_string_value(json_object_get(listed, "pod")));
    offer(&names->pod_namespace, json_string_value(json_object_get(listed, "namespace")));
}

/* The kubelet mounts pods/UID/containers/NAME/... as each container's termination log, and anyone
 * may read a task's mounts. This is how a sidecar names its neighbours with nothing of the host. */
static void offer_mounted_name(struct container_names *names, const char *procfs, pid_t pid,
                               const char *pod_uid)
{
    char *mounts = file_read("%s/%d/mountinfo", procfs, pid);
    char *folder = memory_printf("/%s/containers/", pod_uid);
    char *name = mounts ? strstr(mounts, folder) : NULL;

    if (name) {
        name += strlen(folder);
        offer(&names->container, strsep(&name, "/ \n"));
    }
    free(folder);
    free(mounts);
}

static void offer_docker_name(struct container_names *names, const char *id)
{
    const char *root = setting("BPFPMU_DOCKER_ROOT", "/var/lib/docker");
    json_t *config = load_json(memory_printf("%s/containers/%s/config.v2.json", root, id));
    const char *name = json_string_value(json_object_get(config, "Name"));

    if (name)
        offer(&names->container, name + (*name == '/'));
    json_decref(config);
}

/* From the annotations of the bundle, in whichever of containerd's namespaces has it. */
static void offer_containerd_names(struct container_names *names, const char *id)
{
    struct names spaces = names_in_folder("%s", containerd_tasks());

    for (size_t i = 0; i < spaces.count; i++) {
        json_t *config = load_json(
            memory_printf("%s/%s/%s/config.json", containerd_tasks(), spaces.items[i], id));
        const json_t *notes = json_object_get(config, "annotations");

        offer(&names->container, json_string_value(json_object_get(notes, "nerdctl/name")));
        offer(&names->container, json_string_value(json_object_get(notes, CRI "container-name")));
        offer(&names->pod, json_string_value(json_object_get(notes, CRI "sandbox-name")));
        offer(&names->pod_namespace,
              json_string_value(json_object_get(notes, CRI "sandbox-namespace")));
        json_decref(config);
    }
    names_release(&spaces);
}

bool container_is_containerds(const char *id)
{
    char *bundle = memory_printf("%s/%s", containerd_tasks(), id);
    bool exists = !access(bundle, F_OK);

    free(bundle);
    return exists;
}

void container_catalog_name(const json_t *catalog, const char *procfs,
                            const struct container_path *path, pid_t pid,
                            struct container_names *names)
{
    if (path->is_named)
        offer(&names->container, path->id + path->name_at);
    offer_listed(names, json_object_get(catalog, path->id));
    if (*path->pod_uid)
        offer_listed(names, json_object_get(catalog, path->pod_uid));
    if (!names->container && *path->pod_uid && pid > 0)
        offer_mounted_name(names, procfs, pid, path->pod_uid);
    if (!names->container)
        offer_docker_name(names, path->id);
    if (!names->container)
        offer_containerd_names(names, path->id);
    offer(&names->pod, getenv("BPFPMU_POD"));
    offer(&names->pod_namespace, getenv("BPFPMU_NAMESPACE"));
}

void container_names_release(struct container_names *names)
{
    free(names->container);
    free(names->pod);
    free(names->pod_namespace);
}
