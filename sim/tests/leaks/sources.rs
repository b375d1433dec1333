//! Ways for the outside world or an earlier seed to reach a test. Each returns a number, which the
//! test turns into behaviour. The library's tests and the CLI's both use this list.

use std::cell::Cell;
use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use futures::FutureExt;

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn order(items: impl IntoIterator<Item = u32>) -> u64 {
    digest(items.into_iter().collect::<Vec<_>>())
}

/// Calls `$each!` with the sources that the simulator answers, and then with those that only a
/// clean process seals.
macro_rules! all {
    ($each:ident) => {
        $each!(answered: instant, system_time, chrono_now, thread_sleep, os_rng, uuid_v4, getrandom_by_syscall, urandom, cpu_count, process_id, host_name);
        $each!(answered_by_the_trap: getrandom_by_asm);
        $each!(left_over: plain_static, lazy_static, thread_local, std_hash_order, hashbrown_order, ahash_order, dashmap_order, thread_rng, old_thread_rng, fastrand_rng, futures_select, heap_address, global_subscriber, environment);
    };
}
pub(crate) use all;

pub async fn instant() -> u64 {
    digest(Instant::now())
}

pub async fn system_time() -> u64 {
    digest(SystemTime::now())
}

pub async fn chrono_now() -> u64 {
    digest(chrono::Utc::now())
}

pub async fn thread_sleep() -> u64 {
    let start = Instant::now();
    std::thread::sleep(Duration::from_millis(2));
    digest(start.elapsed())
}

pub async fn os_rng() -> u64 {
    rand::TryRngCore::try_next_u64(&mut rand::rngs::OsRng).unwrap()
}

pub async fn uuid_v4() -> u64 {
    digest(uuid::Uuid::new_v4())
}

pub async fn getrandom_by_syscall() -> u64 {
    let mut bytes = [0; 8];
    getrandom02::getrandom(&mut bytes).unwrap();
    digest(bytes)
}

pub async fn getrandom_by_asm() -> u64 {
    let mut bytes = [0_u8; 8];
    // SAFETY: getrandom fills the buffer, and the instruction changes only these registers.
    unsafe {
        std::arch::asm!("syscall", inout("rax") 318 => _, in("rdi") bytes.as_mut_ptr(), in("rsi") 8, in("rdx") 0, out("rcx") _, out("r11") _)
    };
    digest(bytes)
}

pub async fn urandom() -> u64 {
    let mut bytes = [0; 8];
    std::fs::File::open("/dev/urandom")
        .unwrap()
        .read_exact(&mut bytes)
        .unwrap();
    digest(bytes)
}

pub async fn cpu_count() -> u64 {
    std::thread::available_parallelism().unwrap().get() as u64
}

pub async fn process_id() -> u64 {
    std::process::id().into()
}

pub async fn host_name() -> u64 {
    unsafe extern "C" {
        fn gethostname(name: *mut u8, size: usize) -> i32;
    }
    let mut name = [0; 65];
    // SAFETY: the buffer has that size.
    assert_eq!(unsafe { gethostname(name.as_mut_ptr(), name.len()) }, 0);
    digest(name)
}

pub async fn plain_static() -> u64 {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    COUNT.fetch_add(1, Relaxed)
}

pub async fn lazy_static() -> u64 {
    static ID: LazyLock<uuid::Uuid> = LazyLock::new(uuid::Uuid::new_v4);
    digest((*ID, uuid::Uuid::new_v4()))
}

pub async fn thread_local() -> u64 {
    thread_local!(static COUNT: Cell<u64> = const { Cell::new(0) });
    COUNT.replace(COUNT.get() + 1)
}

pub async fn std_hash_order() -> u64 {
    order(HashSet::<u32>::from_iter(0..20))
}

pub async fn hashbrown_order() -> u64 {
    order(hashbrown::HashSet::<u32>::from_iter(0..20))
}

pub async fn ahash_order() -> u64 {
    order(ahash::AHashSet::<u32>::from_iter(0..20))
}

pub async fn dashmap_order() -> u64 {
    order(dashmap::DashSet::<u32>::from_iter(0..20))
}

pub async fn thread_rng() -> u64 {
    rand::random()
}

pub async fn old_thread_rng() -> u64 {
    rand08::random()
}

pub async fn fastrand_rng() -> u64 {
    fastrand::u64(..)
}

pub async fn futures_select() -> u64 {
    let mut picks = 0;
    for _ in 0..16 {
        picks = picks * 2
            + futures::select! { a = async { 0 }.fuse() => a, b = async { 1 }.fuse() => b };
    }
    picks
}

pub async fn heap_address() -> u64 {
    Box::leak(Box::new([0_u8; 200])).as_ptr() as u64
}

pub async fn global_subscriber() -> u64 {
    tracing::subscriber::set_global_default(tracing::subscriber::NoSubscriber::new())
        .is_ok()
        .into()
}

pub async fn environment() -> u64 {
    let before = std::env::var("LEAK_TEST_COUNT").map_or(0, |count| count.parse().unwrap());
    // SAFETY: no other test reads the environment through C.
    unsafe { std::env::set_var("LEAK_TEST_COUNT", (before + 1_u64).to_string()) };
    before
}
