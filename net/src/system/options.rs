//! `getsockopt` and `setsockopt`.

use std::io;
use std::net::IpAddr;

use libc::*;

use super::fail;
use crate::socket::{Family, Kind, Setting, Socket};

fn setting(level: c_int, name: c_int) -> Setting {
    match (level, name) {
        (SOL_SOCKET, SO_REUSEADDR) => Setting::ReuseAddress,
        (SOL_SOCKET, SO_REUSEPORT) => Setting::ReusePort,
        (SOL_SOCKET, SO_BROADCAST) => Setting::Broadcast,
        (SOL_SOCKET, SO_LINGER) => Setting::Linger,
        (SOL_SOCKET, SO_RCVTIMEO) => Setting::ReceiveTimeout,
        (SOL_SOCKET, SO_SNDTIMEO) => Setting::SendTimeout,
        (SOL_SOCKET, SO_SNDBUF) => Setting::SendBuffer,
        (SOL_SOCKET, SO_RCVBUF) => Setting::ReceiveBuffer,
        (SOL_SOCKET, SO_KEEPALIVE) => Setting::KeepAlive,
        (IPPROTO_TCP, TCP_NODELAY) => Setting::NoDelay,
        (IPPROTO_TCP, TCP_QUICKACK) => Setting::QuickAck,
        (IPPROTO_IP, IP_TTL) => Setting::Ttl,
        (IPPROTO_IP, IP_TOS) => Setting::TypeOfService,
        (IPPROTO_IP, IP_MULTICAST_TTL) => Setting::MulticastTtl,
        (IPPROTO_IP, IP_MULTICAST_LOOP) => Setting::MulticastLoopV4,
        (IPPROTO_IPV6, IPV6_MULTICAST_LOOP) => Setting::MulticastLoopV6,
        (IPPROTO_IPV6, IPV6_V6ONLY) => Setting::OnlyV6,
        (IPPROTO_IPV6, IPV6_TCLASS) => Setting::TrafficClass,
        _ => Setting::Other(level, name),
    }
}

pub(super) fn get(socket: &Socket, level: c_int, name: c_int) -> io::Result<Vec<u8>> {
    let (family, kind) = socket.family_and_kind()?;
    let integers = |values: &[c_int]| {
        Ok(values
            .iter()
            .flat_map(|value| value.to_ne_bytes())
            .collect())
    };
    let value = match (level, name) {
        (SOL_SOCKET, SO_ERROR) => socket
            .take_error()?
            .and_then(|error| error.raw_os_error())
            .unwrap_or(0),
        (SOL_SOCKET, SO_TYPE) if kind == Kind::Stream => SOCK_STREAM,
        (SOL_SOCKET, SO_TYPE) => SOCK_DGRAM,
        (SOL_SOCKET, SO_DOMAIN) if family == Family::V4 => AF_INET,
        (SOL_SOCKET, SO_DOMAIN) if family == Family::V6 => AF_INET6,
        (SOL_SOCKET, SO_DOMAIN) => AF_UNIX,
        (SOL_SOCKET, SO_ACCEPTCONN) => {
            socket.with(|kernel, id| Ok(kernel.is_listening(id)))? as c_int
        }
        (IPPROTO_TCP, TCP_INFO) => dejasim::ext::unsupported(
            "TCP_INFO was read, and the simulated TCP keeps no such figures",
        ),
        (SOL_SOCKET, SO_BINDTODEVICE) => return Ok(Vec::new()),
        (SOL_SOCKET, SO_PEERCRED) => {
            let (user, group) = crate::process::user_and_group();
            return integers(&[std::process::id() as c_int, user as c_int, group as c_int]);
        }
        _ => socket.get(setting(level, name))?,
    };
    match setting(level, name) {
        Setting::Linger => integers(&[(value >= 0) as c_int, value.max(0)]),
        Setting::ReceiveTimeout | Setting::SendTimeout => {
            Ok([value as i64 / 1000, value as i64 % 1000 * 1000]
                .map(i64::to_ne_bytes)
                .concat())
        }
        _ => integers(&[value]),
    }
}

pub(super) fn set(socket: &Socket, level: c_int, name: c_int, bytes: &[u8]) -> io::Result<()> {
    let group = match (level, name) {
        (IPPROTO_IP, IP_ADD_MEMBERSHIP | IP_DROP_MEMBERSHIP) => {
            bytes.first_chunk::<4>().map(|&ip| IpAddr::from(ip))
        }
        (IPPROTO_IPV6, IPV6_ADD_MEMBERSHIP | IPV6_DROP_MEMBERSHIP) => {
            bytes.first_chunk::<16>().map(|&ip| ip.into())
        }
        _ => None,
    };
    if let Some(group) = group {
        return socket.set_membership(
            group,
            matches!(name, IP_ADD_MEMBERSHIP | IPV6_ADD_MEMBERSHIP),
        );
    }
    let setting = setting(level, name);
    let value = match (setting, bytes.as_chunks::<4>().0, bytes.as_chunks::<8>().0) {
        (Setting::Linger, &[[0, 0, 0, 0], _], _) => -1,
        (Setting::Linger, &[_, seconds], _) => c_int::from_ne_bytes(seconds),
        (Setting::ReceiveTimeout | Setting::SendTimeout, _, &[seconds, micros]) => {
            let whole = u64::from_ne_bytes(seconds).saturating_mul(1000);
            whole
                .saturating_add(u64::from_ne_bytes(micros).div_ceil(1000))
                .try_into()
                .unwrap_or(c_int::MAX)
        }
        (Setting::Linger | Setting::ReceiveTimeout | Setting::SendTimeout, ..) => {
            return fail(EINVAL);
        }
        (_, &[value, ..], _) => c_int::from_ne_bytes(value),
        _ => bytes.first().map_or(0, |&byte| byte.into()),
    };
    socket.set(setting, value)
}
