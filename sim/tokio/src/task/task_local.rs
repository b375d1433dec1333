//! Task-locals. The values in scope form a list through the stack of the running poll, which is
//! set aside while that poll is suspended, so that other tasks do not see them.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, ptr};

use dejasim::ext;
use pin_project_lite::pin_project;

use crate::runtime::context::OnExit;

/// Declares task-locals, each a `static` of type [`LocalKey`](crate::task::LocalKey).
#[macro_export]
macro_rules! task_local {
    ($($(#[$attribute:meta])* $visibility:vis static $name:ident: $value:ty);* $(;)?) => {
        $(
            $(#[$attribute])*
            $visibility static $name: $crate::task::LocalKey<$value> = $crate::task::LocalKey::__new();
        )*
    };
}

/// One value in scope. It lives in the frame of [`LocalKey::enter`].
struct Binding {
    key: *const (),
    /// An `Option<T>`, where `key` is a `LocalKey<T>`.
    value: *const (),
    borrowed: Cell<bool>,
    outer: *const Binding,
}

thread_local! {
    static INNERMOST: Cell<*const Binding> = const { Cell::new(ptr::null()) };
}

fn set_aside(suspend: &mut dyn FnMut()) {
    let innermost = INNERMOST.replace(ptr::null());
    suspend();
    INNERMOST.set(innermost);
}

/// The key of a task-local, made by [`task_local!`](crate::task_local).
pub struct LocalKey<T: 'static> {
    /// Gives each key an address of its own, which is its identity.
    _size: u8,
    _value: PhantomData<fn(T) -> T>,
}

impl<T: 'static> LocalKey<T> {
    #[doc(hidden)]
    pub const fn __new() -> Self {
        Self {
            _size: 0,
            _value: PhantomData,
        }
    }

    /// Gives the key a value while `future` is polled or dropped.
    pub fn scope<F: Future>(&'static self, value: T, future: F) -> TaskLocalFuture<T, F> {
        TaskLocalFuture {
            key: self,
            value: Some(value),
            future: Some(future),
        }
    }

    /// Gives the key a value while `work` runs.
    #[track_caller]
    pub fn sync_scope<F: FnOnce() -> R, R>(&'static self, value: T, work: F) -> R {
        self.assert_not_borrowed();
        self.enter(&Some(value), work)
    }

    /// Lends the value to `read`. Panics outside a scope.
    #[track_caller]
    pub fn with<F: FnOnce(&T) -> R, R>(&'static self, read: F) -> R {
        match self.try_with(read) {
            Ok(result) => result,
            Err(_) => panic!("cannot access a task-local storage value without setting it first"),
        }
    }

    /// Lends the value to `read`, if the key has one.
    pub fn try_with<F: FnOnce(&T) -> R, R>(&'static self, read: F) -> Result<R, AccessError> {
        let result = self.with_binding(|binding| {
            let before = binding.borrowed.replace(true);
            let _returned = OnExit(|| binding.borrowed.set(before));
            // SAFETY: `enter` made this binding for this key, from a reference to an `Option<T>`
            // that outlives it.
            unsafe { &*binding.value.cast::<Option<T>>() }
                .as_ref()
                .map(read)
        });
        result.flatten().ok_or(AccessError(()))
    }

    #[track_caller]
    fn assert_not_borrowed(&'static self) {
        assert!(
            self.with_binding(|binding| binding.borrowed.get()) != Some(true),
            "cannot enter a task-local scope while the task-local storage is borrowed"
        );
    }

    fn with_binding<R>(&'static self, read: impl FnOnce(&Binding) -> R) -> Option<R> {
        let mut next = INNERMOST.get();
        // SAFETY: the list holds only bindings of calls of `enter` that are further up this very
        // stack, as each call unlinks its own before it ends and a suspension sets the list aside.
        while let Some(binding) = unsafe { next.as_ref() } {
            if binding.key == ptr::from_ref(self).cast() {
                return Some(read(binding));
            }
            next = binding.outer;
        }
        None
    }

    fn enter<R>(&'static self, value: &Option<T>, work: impl FnOnce() -> R) -> R {
        if ext::in_simulation() {
            ext::wrap_suspensions(set_aside);
        }
        let binding = Binding {
            key: ptr::from_ref(self).cast(),
            value: ptr::from_ref(value).cast(),
            borrowed: Cell::new(false),
            outer: INNERMOST.get(),
        };
        INNERMOST.set(&binding);
        let _unlink = OnExit(|| INNERMOST.set(binding.outer));
        work()
    }
}

impl<T: Clone + 'static> LocalKey<T> {
    /// A clone of the value. Panics outside a scope.
    #[track_caller]
    pub fn get(&'static self) -> T {
        self.with(T::clone)
    }

    /// A clone of the value, if the key has one.
    pub fn try_get(&'static self) -> Result<T, AccessError> {
        self.try_with(T::clone)
    }
}

impl<T: 'static> fmt::Debug for LocalKey<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad("LocalKey { .. }")
    }
}

pin_project! {
    /// The future of [`LocalKey::scope`].
    pub struct TaskLocalFuture<T, F> where T: 'static {
        key: &'static LocalKey<T>,
        value: Option<T>,
        #[pin]
        future: Option<F>,
    }

    impl<T: 'static, F> PinnedDrop for TaskLocalFuture<T, F> {
        fn drop(this: Pin<&mut Self>) {
            let mut this = this.project();
            this.key.enter(this.value, || this.future.set(None));
        }
    }
}

impl<T: 'static, F> TaskLocalFuture<T, F> {
    /// Takes the value out, so that the future no longer sees it.
    pub fn take_value(self: Pin<&mut Self>) -> Option<T> {
        self.project().value.take()
    }
}

impl<T: 'static, F: Future> Future for TaskLocalFuture<T, F> {
    type Output = F::Output;

    #[track_caller]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let mut this = self.project();
        this.key.assert_not_borrowed();
        let polled = this.key.enter(this.value, || {
            let polled = this.future.as_mut().as_pin_mut()?.poll(cx);
            if polled.is_ready() {
                this.future.set(None);
            }
            Some(polled)
        });
        polled.expect("`TaskLocalFuture` polled after completion")
    }
}

impl<T: fmt::Debug + 'static, F> fmt::Debug for TaskLocalFuture<T, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("TaskLocalFuture");
        match &self.value {
            Some(value) => fields.field("value", value).finish(),
            None => fields.field("value", &format_args!("<missing>")).finish(),
        }
    }
}

/// The error of reading a task-local outside a scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AccessError(());

impl fmt::Display for AccessError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad("task-local value not set")
    }
}

impl std::error::Error for AccessError {}
