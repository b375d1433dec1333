//! What `TcpStream` and `UnixStream` share.

macro_rules! halves {
    ($stream:ident, $address:ty: $($read:ty, $write:ty;)*) => {$(
        halves!(@half $stream, $address, $read);
        readiness!($read: READABLE => readable;);
        try_read!($read);
        halves!(@half $stream, $address, $write);
        readiness!($write: WRITABLE => writable;);
        try_write!($write, shuts: true);
    )*};
    (@half $stream:ident, $address:ty, $half:ty) => {
        addresses!($half, $address);

        impl $half {
            #[inline(always)]
            fn source(&self) -> &Source {
                &self.stream.0
            }
        }

        impl AsRef<$stream> for $half {
            fn as_ref(&self) -> &$stream {
                &self.stream
            }
        }
    };
}

/// It also defines the four kinds of half.
macro_rules! stream {
    ($name:ident, $std:ty, $address:ty) => {
        std_conversions!($name, $std);
        addresses!($name, $address);
        readiness!($name: READABLE => readable, poll_read_ready; WRITABLE => writable, poll_write_ready;);
        custom_io!($name);
        try_read!($name);
        try_write!($name, shuts: true);
        halves!($name, $address: ReadHalf<'_>, WriteHalf<'_>; OwnedReadHalf, OwnedWriteHalf;);

        impl $name {
            /// Lends out its two directions.
            pub fn split(&mut self) -> (ReadHalf<'_>, WriteHalf<'_>) {
                (ReadHalf { stream: self }, WriteHalf { stream: self })
            }

            /// Turns it into its two directions.
            pub fn into_split(self) -> (OwnedReadHalf, OwnedWriteHalf) {
                let stream = std::sync::Arc::new(self);
                (OwnedReadHalf { stream: stream.clone() }, OwnedWriteHalf { stream, shuts: true })
            }
        }

        impl AsRef<Self> for $name {
            fn as_ref(&self) -> &Self {
                self
            }
        }

        /// The borrowed reading half of a stream.
        #[derive(Debug)]
        pub struct ReadHalf<'a> {
            stream: &'a $name,
        }

        /// The borrowed writing half of a stream.
        #[derive(Debug)]
        pub struct WriteHalf<'a> {
            stream: &'a $name,
        }

        /// The reading half of a stream.
        #[derive(Debug)]
        pub struct OwnedReadHalf {
            stream: std::sync::Arc<$name>,
        }

        /// The writing half of a stream. Dropping it ends the writing.
        #[derive(Debug)]
        pub struct OwnedWriteHalf {
            stream: std::sync::Arc<$name>,
            shuts: bool,
        }

        /// The halves were not of one stream.
        #[derive(Debug)]
        pub struct ReuniteError(pub OwnedReadHalf, pub OwnedWriteHalf);

        impl std::fmt::Display for ReuniteError {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("tried to reunite halves that are not from the same socket")
            }
        }

        impl std::error::Error for ReuniteError {}

        impl OwnedReadHalf {
            /// Puts the stream together again.
            pub fn reunite(self, other: OwnedWriteHalf) -> std::result::Result<$name, ReuniteError> {
                if !std::sync::Arc::ptr_eq(&self.stream, &other.stream) {
                    return Err(ReuniteError(self, other));
                }
                other.forget();
                Ok(std::sync::Arc::into_inner(self.stream).expect("a stream has two halves"))
            }
        }

        impl OwnedWriteHalf {
            /// Puts the stream together again.
            pub fn reunite(self, other: OwnedReadHalf) -> std::result::Result<$name, ReuniteError> {
                other.reunite(self)
            }

            /// Drops it without ending the writing.
            pub fn forget(mut self) {
                self.shuts = false;
            }
        }

        impl Drop for OwnedWriteHalf {
            fn drop(&mut self) {
                if self.shuts {
                    _ = self.source().socket.shutdown(Shutdown::Write);
                }
            }
        }
    };
}

pub(crate) use {halves, stream};
