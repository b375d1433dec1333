//! `#[tokio::test]`, in two steps.
//!
//! The first has tokio's own macro build the runtime, and queues the second behind the function's
//! other attributes. So whatever those add to the body runs inside the simulation, for each seed.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Attribute, ItemFn, LitStr, Meta, Path, Token, parse_quote};

pub fn expand(arguments: TokenStream, function: TokenStream) -> syn::Result<TokenStream> {
    let mut arguments = Punctuated::<Meta, Token![,]>::parse_terminated.parse2(arguments)?;
    let find = |name| {
        arguments
            .iter()
            .find(|argument| argument.path().is_ident(name))
    };
    let tokio: Path = match find("crate") {
        Some(argument) => {
            syn::parse2::<LitStr>(argument.require_name_value()?.value.to_token_stream())?
                .parse()?
        }
        None => parse_quote!(tokio),
    };
    // It is `main` that builds the runtime, as `test` may put `#[test]` ahead of the second step.
    if find("flavor").is_none() {
        arguments.push(parse_quote!(flavor = "current_thread"));
    }
    let split = |input: ParseStream<'_>| {
        Ok((
            Attribute::parse_outer(input)?,
            input.parse::<TokenStream>()?,
        ))
    };
    let (attributes, function) = split.parse2(function)?;
    Ok(quote! {
        #[#tokio::main(#arguments)]
        #(#attributes)*
        #[#tokio::__private::sweep(#tokio)]
        #[::core::prelude::v1::test]
        #function
    })
}

pub fn sweep(tokio: TokenStream, function: TokenStream) -> syn::Result<TokenStream> {
    let mut function: ItemFn = syn::parse2(function)?;
    function
        .block
        .stmts
        .insert(0, parse_quote!(#tokio::__private::begin_thread();));
    crate::test::sweep(
        &quote!(#tokio::__private::dejasim),
        TokenStream::new(),
        function,
    )
}
