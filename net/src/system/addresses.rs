//! Socket addresses as C has them, and `getaddrinfo`.

use std::ffi::{CStr, OsStr};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{io, ptr};

use libc::*;

use super::{Arguments, fail, items};
use crate::Address;

pub(super) fn encode(address: &Address) -> Vec<u8> {
    let family = |family: c_int| (family as sa_family_t).to_ne_bytes();
    match address {
        Address::Ip(SocketAddr::V4(v4)) => [
            &family(AF_INET)[..],
            &v4.port().to_be_bytes(),
            &v4.ip().octets(),
            &[0; 8],
        ]
        .concat(),
        Address::Ip(SocketAddr::V6(v6)) => [
            &family(AF_INET6)[..],
            &v6.port().to_be_bytes(),
            &[0; 4],
            &v6.ip().octets(),
            &[0; 4],
        ]
        .concat(),
        Address::Path(path) => [&family(AF_UNIX)[..], path.as_os_str().as_bytes(), &[0]].concat(),
        Address::Abstract(name) => [&family(AF_UNIX)[..], &[0], name].concat(),
        Address::Unnamed => family(AF_UNIX).to_vec(),
    }
}

/// # Safety
/// There must be `size` bytes at `address`.
pub(super) unsafe fn read_address(address: usize, size: usize) -> io::Result<Address> {
    // SAFETY: as the caller promised.
    let bytes: &[u8] = unsafe { items(address, size as socklen_t as usize) };
    let Some((&family, rest)) = bytes.split_first_chunk() else {
        return fail(EINVAL);
    };
    let ip = |ip: IpAddr, port| Ok(Address::Ip(SocketAddr::new(ip, u16::from_be_bytes(port))));
    match (sa_family_t::from_ne_bytes(family) as c_int, rest) {
        (AF_INET, &[high, low, a, b, c, d, ..]) => ip([a, b, c, d].into(), [high, low]),
        (AF_INET6, &[high, low, _, _, _, _, ref rest @ ..]) => match rest.first_chunk::<16>() {
            Some(&octets) => ip(octets.into(), [high, low]),
            None => fail(EINVAL),
        },
        (AF_UNIX, [0, name @ ..]) => Ok(Address::Abstract(name.into())),
        (AF_UNIX, path) => {
            let end = path
                .iter()
                .position(|&byte| byte == 0)
                .unwrap_or(path.len());
            Ok(Path::new(OsStr::from_bytes(&path[..end])).into())
        }
        _ => fail(EAFNOSUPPORT),
    }
}

/// # Safety
/// The arguments must be those of `getaddrinfo`.
pub(super) unsafe fn look_up([name, service, hints, out, ..]: Arguments) -> c_int {
    // SAFETY: each string and the hints are null or valid.
    let (text, hints) = unsafe {
        (
            |at: usize| (at != 0).then(|| CStr::from_ptr(at as *const c_char).to_string_lossy()),
            (hints as *const addrinfo).as_ref(),
        )
    };
    let (flags, family, kind) = hints.map_or((0, AF_UNSPEC, 0), |hints| {
        (hints.ai_flags, hints.ai_family, hints.ai_socktype)
    });
    let port = match text(service).as_deref() {
        None => 0,
        Some("http") => 80,
        Some("https") => 443,
        Some(number) => match number.parse() {
            Ok(port) => port,
            Err(_) => return EAI_SERVICE,
        },
    };
    let mut found = match text(name) {
        None if flags & AI_PASSIVE != 0 => {
            vec![Ipv4Addr::UNSPECIFIED.into(), Ipv6Addr::UNSPECIFIED.into()]
        }
        Some(name) if flags & AI_NUMERICHOST != 0 => name.parse().into_iter().collect(),
        name => crate::lookup(name.as_deref().unwrap_or("localhost")).unwrap_or_default(),
    };
    let family_of = |ip: &IpAddr| if ip.is_ipv4() { AF_INET } else { AF_INET6 };
    found.retain(|ip| family == AF_UNSPEC || family == family_of(ip));
    let mut list = ptr::null_mut();
    for ip in found.iter().rev() {
        let address = encode(&SocketAddr::new(*ip, port).into());
        // SAFETY: as glibc's `freeaddrinfo` expects, an entry and its address are one block from `malloc`.
        unsafe {
            let entry = malloc(size_of::<addrinfo>() + address.len()).cast::<addrinfo>();
            if entry.is_null() {
                freeaddrinfo(list);
                return EAI_MEMORY;
            }
            entry
                .add(1)
                .cast::<u8>()
                .copy_from(address.as_ptr(), address.len());
            entry.write(addrinfo {
                ai_flags: flags,
                ai_family: family_of(ip),
                ai_socktype: if kind == 0 { SOCK_STREAM } else { kind },
                ai_protocol: 0,
                ai_addrlen: address.len() as socklen_t,
                ai_addr: entry.add(1).cast(),
                ai_canonname: ptr::null_mut(),
                ai_next: list,
            });
            list = entry;
        }
    }
    // SAFETY: the caller gave a place for the list.
    unsafe { (out as *mut *mut addrinfo).write(list) };
    if list.is_null() { EAI_NONAME } else { 0 }
}
