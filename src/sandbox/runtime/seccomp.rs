//! The system calls that a sandbox may make. Any other fails with `EPERM`.
//!
//! They are those that Docker allows a container without capabilities, less a few that only
//! administration needs. A runtime skips a name that an architecture lacks.

use serde_json::{Value, json};

use crate::support::platform::Arch;

const FILES: &str = "
    open openat openat2 creat close close_range dup dup2 dup3 fcntl flock ioctl lseek
    read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2
    sendfile splice tee vmsplice copy_file_range truncate ftruncate fallocate
    sync syncfs fsync fdatasync sync_file_range fadvise64 readahead cachestat
    io_setup io_submit io_getevents io_pgetevents io_cancel io_destroy";

const PATHS: &str = "
    stat lstat fstat newfstatat statx statfs fstatfs statmount listmount name_to_handle_at
    access faccessat faccessat2 getcwd chdir fchdir getdents getdents64 umask
    mkdir mkdirat rmdir mknod mknodat link linkat unlink unlinkat rename renameat renameat2
    symlink symlinkat readlink readlinkat utime utimes futimesat utimensat
    chmod fchmod fchmodat fchmodat2 chown lchown fchown fchownat
    getxattr lgetxattr fgetxattr getxattrat setxattr lsetxattr fsetxattr setxattrat
    listxattr llistxattr flistxattr listxattrat removexattr lremovexattr fremovexattr removexattrat";

const MEMORY: &str = "
    brk mmap munmap mremap mprotect msync madvise mincore mseal remap_file_pages map_shadow_stack
    mlock mlock2 mlockall munlock munlockall membarrier memfd_create memfd_secret
    pkey_alloc pkey_mprotect pkey_free";

const PROCESSES: &str = "
    fork vfork execve execveat exit exit_group wait4 waitid pidfd_open process_mrelease
    getpid getppid gettid getpgid getpgrp setpgid getsid setsid prctl arch_prctl modify_ldt
    set_tid_address get_thread_area set_thread_area get_robust_list set_robust_list rseq
    getrlimit setrlimit prlimit64 getrusage times uname sysinfo getrandom getcpu
    getpriority setpriority ioprio_get ioprio_set sched_yield sched_rr_get_interval
    sched_getaffinity sched_setaffinity sched_getattr sched_setattr sched_getparam sched_setparam
    sched_getscheduler sched_setscheduler sched_get_priority_min sched_get_priority_max
    ptrace process_vm_readv process_vm_writev uretprobe";

const CREDENTIALS: &str = "
    getuid geteuid getresuid setuid setreuid setresuid setfsuid getgroups setgroups
    getgid getegid getresgid setgid setregid setresgid setfsgid capget capset
    seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self";

const SIGNALS: &str = "
    kill tkill tgkill pidfd_send_signal rt_sigqueueinfo rt_tgsigqueueinfo signalfd signalfd4
    rt_sigaction rt_sigprocmask rt_sigpending rt_sigsuspend rt_sigtimedwait rt_sigreturn
    sigaltstack pause restart_syscall";

const WAITING: &str = "
    select pselect6 poll ppoll epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait
    epoll_pwait2 eventfd eventfd2 inotify_init inotify_init1 inotify_add_watch inotify_rm_watch
    futex futex_wait futex_waitv futex_wake futex_requeue nanosleep clock_nanosleep";

/// Changing a clock through the `adj` calls still takes a capability.
const TIME: &str = "
    time gettimeofday clock_gettime clock_getres adjtimex clock_adjtime alarm getitimer setitimer
    timer_create timer_settime timer_gettime timer_getoverrun timer_delete
    timerfd_create timerfd_settime timerfd_gettime";

const COMMUNICATION: &str = "
    pipe pipe2 socketpair bind listen accept accept4 connect shutdown getsockname getpeername
    getsockopt setsockopt sendto sendmsg sendmmsg recvfrom recvmsg recvmmsg
    shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl
    mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr";

/// What 32-bit programs call in place of some of those.
const NARROW: &str = "
    mmap2 _llseek _newselect fcntl64 stat64 lstat64 fstat64 fstatat64 statfs64 fstatfs64
    truncate64 ftruncate64 sendfile64 fadvise64_64 ugetrlimit waitpid sigprocmask sigreturn
    ipc socketcall send recv chown32 lchown32 fchown32 getgroups32 setgroups32
    getuid32 geteuid32 getresuid32 setuid32 setreuid32 setresuid32 setfsuid32
    getgid32 getegid32 getresgid32 setgid32 setregid32 setresgid32 setfsgid32
    clock_gettime64 clock_getres_time64 clock_nanosleep_time64 clock_adjtime64 futex_time64
    ppoll_time64 pselect6_time64 recvmmsg_time64 rt_sigtimedwait_time64 semtimedop_time64
    timer_gettime64 timer_settime64 timerfd_gettime64 timerfd_settime64 utimensat_time64
    io_pgetevents_time64 mq_timedsend_time64 mq_timedreceive_time64 sched_rr_get_interval_time64
    arm_fadvise64_64 arm_sync_file_range breakpoint cacheflush set_tls";

/// Unix, IPv4, IPv6 and netlink. A network namespace does not confine all of the others.
const SOCKET_FAMILIES: [u64; 4] = [1, 2, 10, 16];

/// Linux, 32-bit Linux, each with an old `uname`, fixed addresses for debuggers, and the query.
const PERSONALITIES: [u64; 6] = [0, 8, 0x2_0000, 0x2_0008, 0x4_0000, 0xffff_ffff];

/// Every `CLONE_NEW…` flag. A user namespace would hand all the capabilities back.
const NAMESPACES: u64 = 0x7e02_0000;

const ENOSYS: u32 = 38;

pub fn profile() -> Value {
    let architectures = match Arch::host() {
        Arch::Amd64 => ["SCMP_ARCH_X86_64", "SCMP_ARCH_X86"],
        Arch::Arm64 => ["SCMP_ARCH_AARCH64", "SCMP_ARCH_ARM"],
    };
    let groups = [
        FILES,
        PATHS,
        MEMORY,
        PROCESSES,
        CREDENTIALS,
        SIGNALS,
        WAITING,
        TIME,
        COMMUNICATION,
        NARROW,
    ];
    let names: Vec<&str> = groups.iter().flat_map(|group| group.split_whitespace()).collect();

    let mut rules = vec![
        json!({"names": names, "action": "SCMP_ACT_ALLOW"}),
        allow_if_first_argument(&["clone", "unshare"], NAMESPACES, 0),
        // A filter cannot see this call's flags. With this answer, libc falls back to `clone`.
        json!({"names": ["clone3"], "action": "SCMP_ACT_ERRNO", "errnoRet": ENOSYS}),
    ];
    let exactly = |call, value| allow_if_first_argument(&[call], u32::MAX.into(), value);
    rules.extend(SOCKET_FAMILIES.map(|family| exactly("socket", family)));
    rules.extend(PERSONALITIES.map(|personality| exactly("personality", personality)));
    json!({"defaultAction": "SCMP_ACT_ERRNO", "architectures": architectures, "syscalls": rules})
}

fn allow_if_first_argument(calls: &[&str], mask: u64, value: u64) -> Value {
    let condition =
        json!({"index": 0, "op": "SCMP_CMP_MASKED_EQ", "value": mask, "valueTwo": value});
    json!({"names": calls, "action": "SCMP_ACT_ALLOW", "args": [condition]})
}
