// The features that this server tells its clients of. An older server ignores a field that it does
// not know, so a client must find a field's feature here before it relies on that field.
#pragma once

#include "alreadyseen/v1/alreadyseen.pb-c.h"

static const Alreadyseen__V1__Feature SERVER_FEATURES[] = {
    ALREADYSEEN__V1__FEATURE__FEATURE_POSITION,
    ALREADYSEEN__V1__FEATURE__FEATURE_FINGERPRINT_BITS,
    ALREADYSEEN__V1__FEATURE__FEATURE_KEEP_TIMES,
    ALREADYSEEN__V1__FEATURE__FEATURE_MAX_AGE_SECONDS,
    ALREADYSEEN__V1__FEATURE__FEATURE_MARKED_UNIX_SECONDS,
    ALREADYSEEN__V1__FEATURE__FEATURE_RULES,
    ALREADYSEEN__V1__FEATURE__FEATURE_BASE,
    ALREADYSEEN__V1__FEATURE__FEATURE_PAGES,
};
