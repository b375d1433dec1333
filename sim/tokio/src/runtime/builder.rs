//! A runtime's settings.

use std::sync::Arc;
use std::time::Duration;
use std::{env, fmt, io};

use super::{LocalOptions, LocalRuntime, Runtime, RuntimeFlavor, context};

/// As many as the simulated machine has cores.
const DEFAULT_WORKERS: usize = 4;
const WORKERS_VARIABLE: &str = "TOKIO_WORKER_THREADS";

type Callback = Arc<dyn Fn() + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Config {
    pub flavor: RuntimeFlavor,
    /// Whether `spawn_local` works without a `LocalSet`.
    pub local: bool,
    pub name: Option<String>,
    pub io: bool,
    pub time: bool,
    pub start_paused: bool,
    pub workers: usize,
    pub max_blocking_threads: usize,
    pub on_thread_start: Option<Callback>,
    pub on_thread_stop: Option<Callback>,
}

impl Config {
    pub fn new(flavor: RuntimeFlavor) -> Config {
        Config {
            flavor,
            local: false,
            name: None,
            io: false,
            time: false,
            start_paused: false,
            workers: 1,
            max_blocking_threads: 512,
            on_thread_start: None,
            on_thread_stop: None,
        }
    }
}

/// Builds a [`Runtime`]. Settings that tune real threads and queues are checked, and have no effect.
pub struct Builder {
    config: Config,
    workers: Option<usize>,
}

impl Builder {
    /// For a runtime whose tasks run only during `block_on`.
    pub fn new_current_thread() -> Builder {
        Builder {
            config: Config::new(RuntimeFlavor::CurrentThread),
            workers: None,
        }
    }

    /// For a runtime whose tasks run at any time.
    pub fn new_multi_thread() -> Builder {
        Builder {
            config: Config::new(RuntimeFlavor::MultiThread),
            workers: None,
        }
    }

    /// Allows sockets and timers.
    pub fn enable_all(&mut self) -> &mut Self {
        self.enable_io().enable_time()
    }

    /// Allows sockets.
    pub fn enable_io(&mut self) -> &mut Self {
        self.config.io = true;
        self
    }

    /// Allows timers.
    pub fn enable_time(&mut self) -> &mut Self {
        self.config.time = true;
        self
    }

    /// Starts as if [`pause`](crate::time::pause) had been called.
    pub fn start_paused(&mut self, paused: bool) -> &mut Self {
        self.config.start_paused = paused;
        self
    }

    /// How many tasks of a multi-thread runtime can block their thread before the rest stop.
    #[track_caller]
    pub fn worker_threads(&mut self, count: usize) -> &mut Self {
        assert!(count > 0, "Worker threads cannot be set to 0");
        self.workers = Some(count);
        self
    }

    /// How many blocking jobs can block their thread before the rest wait.
    #[track_caller]
    pub fn max_blocking_threads(&mut self, count: usize) -> &mut Self {
        assert!(count > 0, "Max blocking threads cannot be set to 0");
        self.config.max_blocking_threads = count;
        self
    }

    /// Names the runtime.
    #[track_caller]
    pub fn name(&mut self, name: impl Into<String>) -> &mut Self {
        let name = name.into();
        assert!(!name.trim().is_empty(), "runtime name shouldn't be empty");
        self.config.name = Some(name);
        self
    }

    /// Called before a thread's first poll or blocking job.
    pub fn on_thread_start<F: Fn() + Send + Sync + 'static>(&mut self, callback: F) -> &mut Self {
        self.config.on_thread_start = Some(Arc::new(callback));
        self
    }

    /// Called at the shutdown, for each thread that was started.
    pub fn on_thread_stop<F: Fn() + Send + Sync + 'static>(&mut self, callback: F) -> &mut Self {
        self.config.on_thread_stop = Some(Arc::new(callback));
        self
    }

    /// Never called, as no worker parks.
    pub fn on_thread_park<F: Fn() + Send + Sync + 'static>(&mut self, _: F) -> &mut Self {
        self
    }

    /// Never called, as no worker parks.
    pub fn on_thread_unpark<F: Fn() + Send + Sync + 'static>(&mut self, _: F) -> &mut Self {
        self
    }

    /// Has no effect.
    pub fn thread_name(&mut self, _: impl Into<String>) -> &mut Self {
        self
    }

    /// Has no effect.
    pub fn thread_name_fn<F: Fn() -> String + Send + Sync + 'static>(&mut self, _: F) -> &mut Self {
        self
    }

    /// Has no effect.
    pub fn thread_stack_size(&mut self, _: usize) -> &mut Self {
        self
    }

    /// Has no effect.
    pub fn thread_keep_alive(&mut self, _: Duration) -> &mut Self {
        self
    }

    /// Has no effect.
    #[track_caller]
    pub fn global_queue_interval(&mut self, polls: u32) -> &mut Self {
        assert!(polls > 0, "global_queue_interval must be greater than 0");
        self
    }

    /// Has no effect.
    #[track_caller]
    pub fn event_interval(&mut self, polls: u32) -> &mut Self {
        assert!(polls > 0, "event_interval must be greater than 0");
        self
    }

    /// Has no effect.
    #[track_caller]
    pub fn max_io_events_per_tick(&mut self, events: usize) -> &mut Self {
        assert!(events > 0, "max_io_events_per_tick must be non-zero");
        self
    }

    /// Has no effect.
    #[track_caller]
    pub fn max_io_events_per_busy_tick(&mut self, events: usize) -> &mut Self {
        assert!(events > 0, "max_io_events_per_busy_tick must be non-zero");
        self
    }

    /// Builds the runtime. A test that is not yet in a simulation starts over in one, for each seed.
    #[track_caller]
    pub fn build(&mut self) -> io::Result<Runtime> {
        Ok(self.start(false))
    }

    /// Builds a current-thread runtime that also runs `!Send` tasks.
    #[track_caller]
    pub fn build_local(&mut self, _: LocalOptions) -> io::Result<LocalRuntime> {
        let current_thread = self.config.flavor == RuntimeFlavor::CurrentThread;
        assert!(
            current_thread,
            "multi_thread is not supported for LocalRuntime"
        );
        Ok(LocalRuntime::wrap(self.start(true)))
    }

    #[track_caller]
    fn start(&self, local: bool) -> Runtime {
        context::require_simulation();
        let mut config = Config {
            local,
            ..self.config.clone()
        };
        if config.flavor == RuntimeFlavor::MultiThread {
            assert!(
                !config.start_paused,
                "{}",
                crate::time::PAUSE_NEEDS_ONE_THREAD
            );
            config.workers = self.workers.unwrap_or_else(default_workers);
        }
        Runtime::start(config)
    }
}

fn default_workers() -> usize {
    let Some(text) = env::var_os(WORKERS_VARIABLE) else {
        return DEFAULT_WORKERS;
    };
    let count = text
        .to_str()
        .and_then(|text| text.parse().ok())
        .filter(|&count| count > 0);
    count.unwrap_or_else(|| panic!("{WORKERS_VARIABLE} must be a number above 0, not {text:?}"))
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("flavor", &self.config.flavor)
            .field("worker_threads", &self.workers)
            .finish_non_exhaustive()
    }
}
