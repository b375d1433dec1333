//! The test attribute.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Attribute, Error, Expr, ExprLit, ItemFn, Lit, LitStr, Meta, Token};

pub fn expand(arguments: TokenStream, function: TokenStream) -> syn::Result<TokenStream> {
    let options = Punctuated::<Meta, Token![,]>::parse_terminated.parse2(arguments)?;
    let options = options
        .iter()
        .map(option)
        .collect::<syn::Result<TokenStream>>()?;
    let function: ItemFn = syn::parse2(function)?;
    let is_test = |attribute: &Attribute| {
        attribute
            .path()
            .segments
            .last()
            .is_some_and(|last| last.ident == "test")
    };
    let harness =
        (!function.attrs.iter().any(is_test)).then(|| quote!(#[::core::prelude::v1::test]));
    let swept = sweep(&quote!(::dejasim), options, function)?;
    Ok(quote!(#harness #swept))
}

/// Turns a function, async or not, into one that sweeps its body. `engine` is the path of dejasim.
pub fn sweep(
    engine: &TokenStream,
    mut options: TokenStream,
    function: ItemFn,
) -> syn::Result<TokenStream> {
    let ItemFn {
        attrs,
        vis,
        sig,
        block,
    } = function;
    if !sig.inputs.is_empty() || !sig.generics.params.is_empty() {
        return Err(Error::new_spanned(
            sig,
            "a test takes no arguments and no generic parameters",
        ));
    }
    // The sweep judges each seed's panic, so libtest must not expect one of the sweep.
    let (should_panic, attrs): (Vec<_>, Vec<_>) = attrs
        .into_iter()
        .partition(|attribute| attribute.path().is_ident("should_panic"));
    for attribute in should_panic {
        let expected = expected_panic(&attribute)?;
        options.extend(quote!(.should_panic(#expected)));
    }
    let name = &sig.ident;
    let body = if sig.asyncness.is_some() {
        quote!(#name)
    } else {
        quote!(|| async { #name() })
    };
    // Spanned, so that reports give the function's line as the place where the test's task began.
    let run = quote_spanned!(name.span()=> #engine::run_test);
    Ok(quote! {
        #(#attrs)*
        #vis fn #name() {
            #sig #block
            let sim = #engine::Sim::new().name(::core::concat!(::core::module_path!(), "::", ::core::stringify!(#name)));
            #run(sim #options, #body)
        }
    })
}

fn option(argument: &Meta) -> syn::Result<TokenStream> {
    let name = argument.path().require_ident()?.to_string();
    let value = match argument {
        Meta::Path(_) => quote!(true),
        // The type is given because a seed may not fit the `i32` that a bare number would be.
        Meta::NameValue(pair) => match &pair.value {
            Expr::Lit(ExprLit {
                lit: Lit::Int(number),
                ..
            }) => format!(
                "{}{}",
                number.base10_digits(),
                number.suffix().trim_start_matches("u64")
            )
            .to_token_stream(),
            value => value.to_token_stream(),
        },
        Meta::List(list) => {
            return Err(Error::new_spanned(
                list,
                "expected `option` or `option = value`",
            ));
        }
    };
    Ok(quote!(.option(#name, #value)))
}

fn expected_panic(attribute: &Attribute) -> syn::Result<TokenStream> {
    match &attribute.meta {
        Meta::Path(_) => Ok(quote!("")),
        Meta::NameValue(pair) => Ok(pair.value.to_token_stream()),
        Meta::List(list) => {
            let mut expected = quote!("");
            list.parse_nested_meta(|argument| {
                expected = argument.value()?.parse::<LitStr>()?.to_token_stream();
                Ok(())
            })?;
            Ok(expected)
        }
    }
}
