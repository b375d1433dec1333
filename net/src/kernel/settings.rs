//! Socket options.

use super::Entry;

/// A socket option. Its value is an integer, as in C: a flag is 0 or 1.
///
/// Those down to `ReceiveBuffer` change what the socket does. The others are only remembered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Setting {
    /// `SO_REUSEADDR`.
    ReuseAddress,
    /// `SO_REUSEPORT`.
    ReusePort,
    /// `IPV6_V6ONLY`.
    OnlyV6,
    /// `SO_BROADCAST`.
    Broadcast,
    /// `SO_LINGER` in seconds, or -1 for off. With 0, closing resets the connection.
    Linger,
    /// `IP_MULTICAST_LOOP`.
    MulticastLoopV4,
    /// `IPV6_MULTICAST_LOOP`.
    MulticastLoopV6,
    /// `O_NONBLOCK`, for calls made through a file descriptor.
    NonBlocking,
    /// `SO_RCVTIMEO` in milliseconds, for blocking calls made through a file descriptor.
    ReceiveTimeout,
    /// `SO_SNDTIMEO`, likewise.
    SendTimeout,
    /// The mode of the file that binding a Unix socket makes.
    FileMode,
    /// `SO_SNDBUF`. As on Linux, it reads back doubled.
    SendBuffer,
    /// `SO_RCVBUF`. As on Linux, it reads back doubled.
    ReceiveBuffer,
    /// `TCP_NODELAY`.
    NoDelay,
    /// `TCP_QUICKACK`.
    QuickAck,
    /// `SO_KEEPALIVE`.
    KeepAlive,
    /// `IP_TTL`.
    Ttl,
    /// `IP_MULTICAST_TTL`.
    MulticastTtl,
    /// `IP_TOS`.
    TypeOfService,
    /// `IPV6_TCLASS`.
    TrafficClass,
    /// Any other, by its level and name.
    Other(i32, i32),
}

/// Linux's default and greatest size for a socket's buffer.
pub(super) const USUAL_BUFFER: i32 = 212_992;

impl Entry {
    /// The value, if one was set.
    pub fn chosen(&self, setting: Setting) -> Option<i32> {
        self.settings
            .iter()
            .find(|(known, _)| *known == setting)
            .map(|&(_, value)| value)
    }

    pub fn get(&self, setting: Setting) -> i32 {
        self.chosen(setting).unwrap_or(match setting {
            Setting::Linger => -1,
            Setting::Ttl => 64,
            Setting::FileMode => 0o777,
            Setting::SendBuffer | Setting::ReceiveBuffer => USUAL_BUFFER,
            Setting::MulticastLoopV4
            | Setting::MulticastLoopV6
            | Setting::MulticastTtl
            | Setting::QuickAck => 1,
            _ => 0,
        })
    }

    pub fn has(&self, flag: Setting) -> bool {
        self.get(flag) != 0
    }

    pub fn set(&mut self, setting: Setting, value: i32) -> super::errno::Result<()> {
        let value = match setting {
            Setting::SendBuffer => 2 * value.clamp(2304, USUAL_BUFFER),
            Setting::ReceiveBuffer => 2 * value.clamp(1152, USUAL_BUFFER),
            Setting::Ttl if !(1..=255).contains(&value) => {
                return Err(super::errno::Errno::Invalid);
            }
            _ => value,
        };
        self.settings.retain(|(known, _)| *known != setting);
        self.settings.push((setting, value));
        Ok(())
    }
}
