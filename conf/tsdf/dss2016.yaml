defaults: [exact, _self_]

method: dss2016
