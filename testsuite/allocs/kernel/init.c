/* The kernel's first process: exercises what the test kernel has, then prints its slab list and trace. */

#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/klog.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void print_file(const char *path) {
    char buffer[4096];
    int file = open(path, O_RDONLY);
    for (ssize_t size; (size = read(file, buffer, sizeof buffer)) > 0;)
        write(1, buffer, size);
}

/* The lines that caches under slub_debug=T have logged. */
static void print_traced_objects(void) {
    enum { READ_ALL = 3 };
    static char log[1 << 22];
    klogctl(READ_ALL, log, sizeof log - 1);
    for (char *line = log; (line = strstr(line, "TRACE ")); line++)
        write(1, line, strcspn(line, "\n") + 1);
}

static void use_network(void) {
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    struct sockaddr_in address = {AF_INET, htons(7000), {htonl(INADDR_LOOPBACK)}};
    int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0), pair[2];
    ioctl(server, SIOCSIFFLAGS, &loopback);
    bind(server, (void *)&address, sizeof address);
    listen(server, 1);
    connect(client, (void *)&address, sizeof address);
    write(client, "x", 1);
    sendto(socket(AF_INET, SOCK_DGRAM, 0), "x", 1, 0, (void *)&address, sizeof address);
    socket(AF_PACKET, SOCK_RAW, htons(3));
    socket(AF_NETLINK, SOCK_RAW, 0);
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    write(pair[0], "x", 1);
}

static void use_files_and_processes(void) {
    int file = open("/tmp/file", O_CREAT | O_RDWR, 0600), ends[2];
    inotify_add_watch(inotify_init(), "/tmp", IN_ALL_EVENTS);
    write(file, "x", 1);
    flock(file, LOCK_EX);
    lockf(file, F_LOCK, 1);
    symlink("file", "/tmp/link");
    *(char *)mmap(0, 4096, PROT_WRITE, MAP_PRIVATE, file, 0) = 1;
    pipe(ends);
    epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, ends[0], &(struct epoll_event){.events = EPOLLIN});
    eventfd(0, 0);
    timerfd_create(CLOCK_MONOTONIC, 0);
    signalfd(-1, &(sigset_t){0}, 0);
    timer_create(CLOCK_MONOTONIC, 0, &(timer_t){0});
    msgsnd(msgget(IPC_PRIVATE, 0600), &(long[]){1, 1}, 8, 0);
    semop(semget(IPC_PRIVATE, 1, 0600), &(struct sembuf){0, 1, SEM_UNDO}, 1);
    shmat(shmget(IPC_PRIVATE, 4096, 0600), 0, 0);
    syscall(SYS_io_setup, 8, &(long){0});
    if (fork() == 0)
        _exit(0);
    wait(0);
}

int main(void) {
    const char *const systems[] = {"proc", "tracefs", "tmpfs"}, *const places[] = {"/proc", "/trace", "/tmp"};
    for (int index = 0; index < 3; index++) {
        mkdir(places[index], 0700);
        mount("none", places[index], systems[index], 0, 0);
    }
    /* In a child, so that what it made is freed again: only that event names the cache. */
    if (fork() == 0) {
        use_network();
        use_files_and_processes();
        _exit(0);
    }
    wait(0);
    sleep(1);
    write(open("/trace/tracing_on", O_WRONLY), "0", 1);
    write(open("/trace/options/context-info", O_WRONLY), "0", 1);
    print_file("/proc/slabinfo");
    print_traced_objects();
    print_file("/trace/trace");
    puts("all printed");
    pause();
}
