/* Prints what glibc's functions give, a line for each. Linux and Anoa must print the same. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <grp.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <pwd.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

static long show(const char *call, long result)
{
    if (result == -1)
        printf("%s: %s\n", call, strerrorname_np(errno));
    else
        printf("%s: %ld\n", call, result);
    return result;
}

static void check(const char *claim, int holds)
{
    printf("%s: %s\n", claim, holds ? "holds" : "FAILS");
}

#define SHOW(call) show(#call, (long)(call))
#define CHECK(claim) check(#claim, claim)
#define SPEC(seconds, nanoseconds) (&(struct timespec){seconds, nanoseconds})

/* Volatile, so that the compiler does not see through it. */
static void *volatile bad = (void *)16;
static char text[100000], large[100000];
static struct stat status;

static int count_entries(DIR *folder)
{
    int count = 0;
    while (readdir(folder))
        count++;
    return count;
}

static int remove_entry(const char *path, const struct stat *found, int kind, struct FTW *place)
{
    return remove(path);
}

static void names_in_folders(int top)
{
    SHOW(mkdirat(top, "a", 0750));
    SHOW(mkdirat(top, "a", 0750));
    int a = SHOW(openat(top, "a", O_RDONLY | O_DIRECTORY));
    int file = SHOW(openat(a, "file", O_RDWR | O_CREAT | O_EXCL, 0640));
    SHOW(write(file, "contents", 8));
    SHOW(openat(file, "x", O_RDONLY));
    SHOW(openat(99, "x", O_RDONLY));
    SHOW(openat(a, "", O_RDONLY));
    SHOW(openat(a, bad, O_RDONLY));
    SHOW(close(openat(99, "/dev/null", O_RDONLY)));
    SHOW(symlinkat("file", a, "link"));
    SHOW(readlinkat(top, "a/link", text, sizeof text));
    SHOW(readlinkat(a, "file", text, sizeof text));
    SHOW(fstatat(a, "../a/link", &status, 0) ?: status.st_size);
    SHOW(fstatat(a, "link", &status, AT_SYMLINK_NOFOLLOW) ?: S_ISLNK(status.st_mode));
    SHOW(fstatat(file, "", &status, AT_EMPTY_PATH) ?: status.st_mode);
    SHOW(fstatat(AT_FDCWD, "", &status, AT_EMPTY_PATH) ?: S_ISDIR(status.st_mode));
    SHOW(fstatat(file, "", &status, 0));
    SHOW(fstatat(a, "file", &status, 1));
    SHOW(fstatat(a, "file", bad, 0));
    SHOW(faccessat(a, "file", R_OK | W_OK, AT_EACCESS));
    SHOW(faccessat(a, "file", X_OK, 0));
    SHOW(faccessat(a, "none", F_OK, 0));
    SHOW(faccessat(a, "file", 8, 0));
    SHOW(fchmodat(a, "link", 0600, 0) ?: fstat(file, &status) ?: status.st_mode);
    SHOW(fchownat(a, "link", -1, -1, AT_SYMLINK_NOFOLLOW));
    SHOW(lchown("none", -1, -1));
    SHOW(linkat(a, "link", top, "hard", AT_SYMLINK_FOLLOW) ?: fstat(file, &status) ?: status.st_nlink);
    SHOW(renameat2(top, "hard", a, "link", RENAME_NOREPLACE));
    SHOW(renameat2(top, "hard", a, "moved", RENAME_NOREPLACE));
    SHOW(unlinkat(top, "a", 0));
    SHOW(unlinkat(top, "a", AT_REMOVEDIR));
    SHOW(unlinkat(a, "moved", AT_REMOVEDIR));
    SHOW(unlinkat(a, "moved", 0));

    SHOW(futimens(file, (struct timespec[]){{1000, 5}, {2000, 7}}));
    SHOW(utimensat(a, "link", (struct timespec[]){{0, UTIME_OMIT}, {3000, 9}}, 0));
    SHOW(utimensat(a, "link", (struct timespec[]){{0, 1000000000}, {0, 0}}, 0));
    SHOW(utimensat(a, "link", bad, 0));
    struct statx extended;
    SHOW(statx(a, "link", 0, STATX_BASIC_STATS, &extended) ?: fstat(file, &status));
    printf("%lld.%u %lld.%u %llu %o\n", extended.stx_atime.tv_sec, extended.stx_atime.tv_nsec,
           extended.stx_mtime.tv_sec, extended.stx_mtime.tv_nsec, extended.stx_size, extended.stx_mode);
    CHECK(extended.stx_ino == status.st_ino && extended.stx_nlink == status.st_nlink);
    SHOW(statx(a, "link", 0, STATX_BASIC_STATS, bad));
    CHECK(futimens(file, NULL) == 0 && fstat(file, &status) == 0 && labs(status.st_mtime - time(NULL)) < 600);

    /* A descriptor stands for the folder, and not for its name. */
    SHOW(mkdirat(a, "inner", 0700));
    int inner = openat(a, "inner", O_RDONLY);
    SHOW(renameat(top, "a", top, "longer") ?: mkdirat(top, "a", 0700));
    SHOW(faccessat(a, "file", F_OK, 0));
    SHOW(faccessat(inner, "../file", F_OK, 0));
    SHOW(fchdir(inner) ?: strcmp(strstr(getcwd(text, sizeof text), "/longer"), "/longer/inner"));
    SHOW(fchdir(file));
    SHOW(fchdir(top));
    SHOW(unlinkat(a, "inner", AT_REMOVEDIR) ?: mkdirat(a, "inner", 0700));
    SHOW(mkdirat(inner, "x", 0700));
    SHOW(close_range(a, inner, 0) ?: close(file));
}

static void listings(void)
{
    mkdir("many", 0700);
    for (int number = 0; number < 150; number++) {
        sprintf(text, "many/a name that takes some room %d", number);
        close(creat(text, 0600));
    }
    DIR *folder = opendir("many");
    SHOW(fcntl(dirfd(folder), F_GETFD));
    for (int number = 0; number < 100; number++)
        readdir(folder);
    long position = telldir(folder);
    strcpy(text, readdir(folder)->d_name);
    SHOW(count_entries(folder));
    seekdir(folder, position);
    CHECK(strcmp(readdir(folder)->d_name, text) == 0);
    rewinddir(folder);
    SHOW(count_entries(folder));
    closedir(folder);
}

static void positions_and_streams(void)
{
    int file = open("data", O_RDWR | O_CREAT, 0600), ends[2];
    struct iovec out[] = {{"abc", 3}, {"", 0}, {"defg", 4}}, in[] = {{text, 2}, {text + 10, 20}};
    SHOW(pwritev(file, out, 3, 5));
    SHOW(preadv(file, in, 2, 6));
    printf("%.2s %.4s\n", text, text + 10);
    SHOW(lseek(file, 0, SEEK_CUR));
    SHOW(preadv(file, in, 2, -1));
    SHOW(preadv(file, bad, 2, 0));
    SHOW(pipe(ends) ?: preadv(ends[0], in, 2, 0));
    close_range(file, ends[1], 0);

    FILE *stream = fopen("data", "a+e");
    SHOW(fprintf(stream, "%.3f\n", 1.5));
    SHOW(fseek(stream, 5, SEEK_SET) ?: printf("%s", fgets(text, 100, stream)));
    SHOW(fclose(stream));
    CHECK((stream = tmpfile()) && fputs("x", stream) >= 0 && fclose(stream) == 0);
    CHECK((stream = fopen("/dev/urandom", "r")) && fread(text, 1, 64, stream) == 64 && fclose(stream) == 0);
    CHECK(realpath("longer/../longer/link", text) && strstr(text, "/longer/file"));
}

static void files(const char *place)
{
    SHOW(chdir(place) ?: mkdir("top", 0700) ?: chdir("top"));
    int top = open(".", O_RDONLY);
    names_in_folders(top);
    listings();
    positions_and_streams();
    close(top);
    SHOW(chdir("..") ?: nftw("top", remove_entry, 8, FTW_DEPTH | FTW_PHYS));
}

static void *count_up(void *counter)
{
    for (int turn = 0; turn < 200; turn++)
        eventfd_write((long)counter, 1);
    return NULL;
}

static void descriptors(void)
{
    int ends[2];
    SHOW(pipe2(ends, 1));
    SHOW(pipe2(bad, 0));
    SHOW(pipe2(ends, O_CLOEXEC | O_NONBLOCK) ?: fcntl(ends[1], F_GETFD));
    SHOW(read(ends[0], text, 1));
    SHOW(fcntl(dup(ends[0]), F_GETFD));
    SHOW(fcntl(fcntl(ends[0], F_DUPFD_CLOEXEC, 20), F_GETFD));
    SHOW(fcntl(dup2(20, 20), F_GETFD));
    SHOW(fcntl(dup2(ends[0], 20), F_GETFD));
    SHOW(fcntl(dup3(ends[0], 20, O_CLOEXEC), F_GETFD));
    SHOW(dup3(20, 20, 0));
    SHOW(fcntl(20, F_SETFD, 0) ?: fcntl(20, F_GETFD));
    SHOW(fcntl(ends[0], F_GETFD));
    SHOW(ioctl(20, FIOCLEX) ?: fcntl(20, F_GETFD));
    SHOW(fcntl(21, F_SETFD, 0));

    struct pollfd request = {ends[0], POLLIN};
    sigset_t all;
    fd_set readers;
    sigfillset(&all);
    SHOW(ppoll(&request, 1, SPEC(0, 1000), &all));
    SHOW(ppoll(&request, 1, SPEC(0, -1), NULL));
    SHOW(ppoll(&request, 1, SPEC(0, 0), bad));
    SHOW(write(ends[1], "x", 1));
    SHOW(ppoll(&request, 1, NULL, NULL));
    FD_ZERO(&readers);
    FD_SET(ends[0], &readers);
    FD_SET(ends[1], &readers);
    SHOW(pselect(ends[1] + 1, &readers, NULL, NULL, SPEC(100, 0), &all));
    struct timeval wait = {0, 1000};
    SHOW(select(0, NULL, NULL, NULL, &wait) ?: wait.tv_usec);

    eventfd_t value = 0;
    int counter = eventfd(3, EFD_NONBLOCK);
    SHOW(eventfd(0, 2));
    SHOW(eventfd_write(counter, 4) ?: eventfd_read(counter, &value) ?: value);
    SHOW(eventfd_read(counter, &value));
    SHOW(read(counter, text, 7));
    SHOW(eventfd_write(counter, -1));
    SHOW(eventfd_write(counter, -2));
    SHOW(eventfd_write(counter, 1));
    request = (struct pollfd){counter, POLLIN | POLLOUT};
    SHOW(poll(&request, 1, 0) * request.revents);
    pthread_t threads[2];
    counter = eventfd(0, EFD_SEMAPHORE);
    for (int index = 0; index < 2; index++)
        pthread_create(&threads[index], NULL, count_up, (void *)(long)counter);
    int taken = 0;
    while (taken < 400 && eventfd_read(counter, &value) == 0)
        taken += value;
    for (int index = 0; index < 2; index++)
        pthread_join(threads[index], NULL);
    request = (struct pollfd){counter, POLLIN};
    CHECK(taken == 400 && poll(&request, 1, 0) == 0);
    close_range(3, -1, 0);
}

static int bound(int kind, struct sockaddr_in *address)
{
    int made = socket(AF_INET, kind, 0);
    socklen_t size = sizeof *address;
    *address = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    bind(made, address, size);
    getsockname(made, address, &size);
    return made;
}

static int option(int of, int level, int name)
{
    int value;
    return getsockopt(of, level, name, &value, &(socklen_t){sizeof value}) ?: value;
}

static int set_option(int of, int level, int name, int value)
{
    return setsockopt(of, level, name, &value, sizeof value) ?: option(of, level, name);
}

static int events(int of, int wanted, int timeout)
{
    struct pollfd request = {of, wanted};
    poll(&request, 1, timeout);
    return request.revents;
}

static int echo_core, streams_across_cores;

static void *echo(void *of)
{
    char buffer[3000];
    long count;
    echo_core = sched_getcpu();
    while ((count = read((long)of, buffer, sizeof buffer)) > 0)
        send((long)of, buffer, count, 0);
    close((long)of);
    return NULL;
}

static void stream(int one, int other)
{
    int waiting;
    struct iovec out[] = {{"abc", 3}, {"defg", 4}}, in[] = {{text, 2}, {text + 10, 20}};
    struct msghdr sent = {.msg_iov = out, .msg_iovlen = 2}, received = {.msg_iov = in, .msg_iovlen = 2};
    SHOW(recv(other, text, 1, MSG_DONTWAIT));
    SHOW(sendmsg(one, &sent, MSG_NOSIGNAL));
    SHOW(events(other, POLLIN, -1));
    SHOW(ioctl(other, FIONREAD, &waiting) ?: waiting);
    SHOW(recv(other, text, 3, MSG_PEEK));
    SHOW(recvmsg(other, bad, 0));
    SHOW(recvmsg(other, &received, 0));
    printf("%.2s %.5s %d\n", text, text + 10, received.msg_flags);
    SHOW(send(one, "xy", 2, 0) + recvmsg(other, &received, 0));
    out[1].iov_base = bad;
    SHOW(sendmsg(one, &sent, 0));
    sent.msg_iovlen = 1025;
    SHOW(sendmsg(one, &sent, 0));

    pthread_t thread;
    pthread_create(&thread, NULL, echo, (void *)(long)other);
    int same = 0;
    for (int turn = 0; turn < 10; turn++)
        same += send(one, large + turn, 70000, 0) == 70000 && recv(one, text, 70000, MSG_WAITALL) == 70000 &&
                memcmp(text, large + turn, 70000) == 0;
    SHOW(same);
    SHOW(shutdown(one, SHUT_WR) ?: recv(one, text, 1, 0));
    pthread_join(thread, NULL);
    streams_across_cores += echo_core != sched_getcpu();
    SHOW(events(one, POLLIN | POLLOUT, 0));
    SHOW(send(one, "x", 1, MSG_NOSIGNAL));
    close(one);
}

static void tcp(void)
{
    struct sockaddr_in address;
    int listener = bound(SOCK_STREAM, &address), client = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    SHOW(socket(AF_INET, SOCK_STREAM | 0x100, 0));
    SHOW(fcntl(client, F_GETFD) + fcntl(client, F_GETFL));
    SHOW(set_option(client, IPPROTO_TCP, TCP_NODELAY, 1));
    SHOW(set_option(client, SOL_SOCKET, SO_KEEPALIVE, 1));
    SHOW(set_option(client, IPPROTO_TCP, TCP_KEEPIDLE, 32767));
    SHOW(set_option(client, IPPROTO_TCP, TCP_KEEPIDLE, 32768));
    SHOW(set_option(client, IPPROTO_TCP, TCP_KEEPINTVL, 0));
    SHOW(set_option(client, IPPROTO_TCP, TCP_KEEPINTVL, 7));
    SHOW(set_option(client, IPPROTO_TCP, TCP_KEEPCNT, 128));
    SHOW(set_option(client, IPPROTO_TCP, TCP_USER_TIMEOUT, -1));
    SHOW(set_option(client, IPPROTO_TCP, TCP_USER_TIMEOUT, 123456));
    SHOW(set_option(listener, IPPROTO_TCP, TCP_KEEPCNT, 3));
    SHOW(option(client, SOL_SOCKET, SO_DOMAIN) + 100 * option(client, SOL_SOCKET, SO_PROTOCOL));
    listen(listener, 1);
    SHOW(connect(client, &address, sizeof address));
    SHOW(events(client, POLLOUT, -1) + option(client, SOL_SOCKET, SO_ERROR));
    SHOW(accept4(listener, NULL, NULL, 1));
    SHOW(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
    int server = client + 1;
    SHOW(fcntl(server, F_GETFD) + fcntl(server, F_GETFL));
    SHOW(option(server, IPPROTO_TCP, TCP_KEEPCNT));
    fcntl(client, F_SETFL, 0);
    fcntl(server, F_SETFL, 0);
    stream(client, server);
    close(listener);
}

static void pairs(void)
{
    int ends[2];
    struct sockaddr_storage name;
    socklen_t size = sizeof name;
    SHOW(socketpair(AF_INET, SOCK_STREAM, 0, ends));
    SHOW(socketpair(AF_UNIX, SOCK_STREAM, 0, bad));
    SHOW(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ?: fcntl(ends[1], F_GETFD));
    SHOW(getpeername(ends[0], (struct sockaddr *)&name, &size) ?: name.ss_family + 100 * size);
    stream(ends[0], ends[1]);
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends);
    while (write(ends[0], large, sizeof large) > 0)
        ;
    SHOW(events(ends[0], POLLOUT, 0));
    close(ends[0]);
    SHOW(events(ends[1], POLLIN, 0));
    SHOW(read(ends[1], text, 10));
    close(ends[1]);
}

static void udp(void)
{
    struct sockaddr_in here, there, sender;
    int one = bound(SOCK_DGRAM, &here), other = bound(SOCK_DGRAM, &there);
    struct iovec small[] = {{"abc", 3}, {"defg", 4}}, big[] = {{large, 5}, {large + 5, 30000}};
    struct mmsghdr sent[] = {{{&there, sizeof there, small, 2}}, {{&there, sizeof there, small, 1}},
                             {{&there, sizeof there, big, 2}}, {{&there, sizeof there, NULL, 0}},
                             {{&there, sizeof there, bad, 1}}};
    SHOW(sendmmsg(one, sent, 5, 0));
    printf("%u %u %u %u\n", sent[0].msg_len, sent[1].msg_len, sent[2].msg_len, sent[3].msg_len);
    SHOW(sendmmsg(one, sent + 4, 1, 0));
    SHOW(sendmmsg(one, bad, 1, 0));
    struct iovec in[] = {{text, 2}, {text + 2, 3}};
    struct msghdr received = {&sender, sizeof sender, in, 2};
    SHOW(recvmsg(other, &received, MSG_PEEK | MSG_TRUNC));
    SHOW(recvmsg(other, &received, 0));
    printf("%.5s %d %d\n", text, received.msg_flags, received.msg_namelen);
    CHECK(sender.sin_port == here.sin_port);
    received.msg_iovlen = 1;
    SHOW(recvmsg(other, &received, 0) + 100 * (received.msg_flags == MSG_TRUNC));
    received.msg_iovlen = 2;
    in[1].iov_len = sizeof text - 2;
    CHECK(recvmsg(other, &received, 0) == 30005 && memcmp(text, large, 30005) == 0 && received.msg_flags == 0);
    SHOW(recvmsg(other, &received, 0));
    SHOW(recvmsg(other, &received, MSG_DONTWAIT));
    big[1].iov_len = 70000;
    SHOW(sendmsg(one, &sent[2].msg_hdr, 0));

    SHOW(connect(one, &there, sizeof there) ?: connect(one, &(struct sockaddr){AF_UNSPEC}, sizeof(struct sockaddr)));
    SHOW(send(one, "x", 1, 0));
    close(other);
    SHOW(set_option(one, IPPROTO_IP, IP_RECVERR, 1));
    SHOW(sendto(one, "x", 1, 0, &there, sizeof there));
    SHOW(recv(one, text, 1, 0));
    close(one);
}

static void handle(int signal)
{
}

static void *is_blocked_here(void *unblock)
{
    sigset_t mask;
    pthread_sigmask(SIG_UNBLOCK, unblock, &mask);
    return (void *)(long)sigismember(&mask, SIGPIPE);
}

static void signals(void)
{
    struct sigaction action = {.sa_handler = handle, .sa_flags = SA_RESTART}, former;
    sigfillset(&action.sa_mask);
    CHECK(sigaction(SIGUSR1, &action, &former) == 0 && former.sa_handler == SIG_DFL);
    CHECK(sigaction(SIGUSR1, NULL, &former) == 0 && former.sa_handler == handle && former.sa_flags & SA_RESTART);
    CHECK(sigismember(&former.sa_mask, SIGINT) && !sigismember(&former.sa_mask, SIGKILL));
    CHECK(signal(SIGUSR1, SIG_IGN) == handle && signal(SIGUSR1, SIG_DFL) == SIG_IGN);
    SHOW(sigaction(SIGKILL, &action, NULL));
    sigset_t mask;
    pthread_t thread;
    void *inherited;
    sigprocmask(SIG_BLOCK, &action.sa_mask, NULL);
    pthread_create(&thread, NULL, is_blocked_here, &action.sa_mask);
    pthread_join(thread, &inherited);
    CHECK(inherited && sigpending(&mask) == 0 && !sigismember(&mask, SIGPIPE));
    sigprocmask(SIG_UNBLOCK, &action.sa_mask, &mask);
    CHECK(sigismember(&mask, SIGPIPE) && !sigismember(&mask, SIGSTOP) && !is_blocked_here(NULL));
}

static double now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void clocks(void)
{
    clockid_t sleepers[] = {CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_BOOTTIME};
    for (int index = 0; index < 3; index++) {
        double end = now(sleepers[index]) + 0.01;
        SHOW(clock_nanosleep(sleepers[index], TIMER_ABSTIME, SPEC(end, (end - (long)end) * 1e9), NULL));
        CHECK(now(sleepers[index]) > end - 1e-5);
    }
    SHOW(clock_nanosleep(CLOCK_MONOTONIC_RAW, 0, SPEC(0, 1), NULL));
    SHOW(clock_nanosleep(99, 0, SPEC(0, 1), NULL));
    SHOW(nanosleep(SPEC(-1, 0), NULL));
    struct rusage usage;
    while (now(CLOCK_PROCESS_CPUTIME_ID) < 0.03)
        ;
    CHECK(getrusage(RUSAGE_SELF, &usage) == 0 && (timerisset(&usage.ru_utime) || timerisset(&usage.ru_stime)));
    CHECK(now(CLOCK_THREAD_CPUTIME_ID) <= now(CLOCK_PROCESS_CPUTIME_ID));
    SHOW(getrusage(5, &usage));
    SHOW(getrusage(RUSAGE_SELF, bad));
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    strftime(text, 100, "%F %T %Z", localtime(&(time_t){1720000000}));
    puts(text);
}

static void process(void)
{
    uid_t real, effective, saved;
    struct rlimit limit;
    struct utsname names;
    CHECK(getresuid(&real, &effective, &saved) == 0 && real == getuid() && saved == geteuid());
    SHOW(getresgid(&real, bad, &saved));
    CHECK(getpgid(0) == getpgrp() && getsid(0) >= 0 && getgroups(0, NULL) >= 0);
    SHOW(getrlimit(RLIMIT_NOFILE, &limit) ?: setrlimit(RLIMIT_NOFILE, &limit));
    SHOW(setrlimit(RLIMIT_NOFILE, &(struct rlimit){2, 1}));
    SHOW(getrlimit(99, &limit));
    printf("%s %s %s\n", getpwuid(0)->pw_name, getpwnam("root")->pw_dir, getgrgid(0)->gr_name);
    CHECK(!getpwnam("no such user"));
    CHECK(uname(&names) == 0 && atoi(names.release) >= 3 && gethostname(text, 100) == 0 && !strcmp(text, names.nodename));
    CHECK(readlink("/proc/self/exe", text, 100) > 0 && sysconf(_SC_PHYS_PAGES) > 1000 && sysconf(_SC_OPEN_MAX) >= 1024);
}

/* Of what differs from machine to machine. The names are separated by commas. */
static void machine(char *names)
{
    printf("%ld %ld\n", sysconf(_SC_NPROCESSORS_ONLN), sysconf(_SC_NPROCESSORS_CONF));
    for (char *name; (name = strsep(&names, ","));) {
        struct addrinfo *found, hints = {.ai_flags = AI_ADDRCONFIG, .ai_socktype = SOCK_STREAM};
        int error = getaddrinfo(name, "https", &hints, &found);
        printf("%s:", name);
        for (struct addrinfo *each = error ? NULL : found; each; each = each->ai_next) {
            getnameinfo(each->ai_addr, each->ai_addrlen, text, 50, text + 50, 50, NI_NUMERICHOST | NI_NUMERICSERV);
            printf(" %s/%s", text, text + 50);
        }
        puts(error ? gai_strerror(error) : "");
    }
}

void observe(const char *group, char *argument)
{
    setlinebuf(stdout);
    if (strcmp(group, "machine") == 0)
        return machine(argument);
    umask(022);
    for (size_t index = 0; index < sizeof large; index++)
        large[index] = index % 251;
    files(argument);
    descriptors();
    /* Threads go to the cores in turn, so with two cores each kind is used once from the other. */
    tcp();
    tcp();
    pairs();
    pairs();
    fprintf(stderr, "streams across cores: %d\n", streams_across_cores);
    udp();
    signals();
    clocks();
    process();
    puts("finished");
}
