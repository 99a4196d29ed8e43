add_layer(canon
  SOURCES built_in_rules.c canon.c domain_filter.c fast_path.c heritrix_authority.c heritrix_fixup.c
          host.c idna.c ip_address.c key_builder.c link_resolver.c pattern.c pattern_literals.c
          percent.c prefilter.c profile_aggressive.c profile_heritrix.c profile_standard.c
          profiles.c query.c rule.c rule_breadth.c rule_index.c rule_list.c scan.c scan_avx2.c
          scan_avx512.c scan_neon.c scan_sse2.c strip_params.c text.c url_join.c url_parser.c
          url_parts.c
  USES base
  LIBRARIES icuuc pcre2-8)
