"""The words that results may quote from narratives.

Names cannot be told from other words: many reports are in capitals, and Baker is in the dictionary.
So a word is shown only if it is known to be about crashes, and no list of names is needed.
"""

_VERBS = """abandon accelerate admit advise airlift alert allow angle appear apply approach arrest arrive
    assist attempt avoid back bleed block board bounce brake breach breathe bruise buckle bump burn call
    careen cause change charge chase check cite claim clear climb close collapse collide complain confirm
    consume contact continue corner correct counter cover crack crash crawl creep crest cross crumple crush
    curve damage dart decelerate decline deflect deform demolish dent depart deploy descend destroy detach
    detour disable disconnect dislodge disregard distract divert divide doze drift eject embed encroach end
    engage engulf enter entrap escape evade exceed exit explode extend extinguish extract extricate face
    fail faint fishtail flash flatten float flood follow force fracture free fuel glance gouge graze haul
    head hydroplane ignite ignore impact impair impale impound incapacitate indicate injure intend interact
    intersect intoxicate intrude investigate involve jackknife jump knock lacerate land launch leak lean
    lift load locate lock lodge look maneuver mangle merge miss mount move navigate negotiate notice notify
    obscure observe obstruct occupy occur open operate overcorrect oversteer overturn park pass penetrate
    photograph pitch pivot plow position post proceed pronounce protrude pull puncture pursue push race
    reach react rebound recall receive recover redirect reenter refuse regain release remain remember remove
    report request rescue respond rest restrain result return reverse revive ricochet roll rotate rupture
    scatter scrape scratch scream scuff search secure separate sever shatter shear shift show sideswipe
    signal slow smash smell smoke splinter stall start state steer straddle strand stumble submerge suffer
    surround suspect suspend sustain swerve switch tailgate test text topple total tow transfer transport
    travel traverse treat trigger tumble turn twist unbuckle uproot vault veer wait walk warn wedge witness
    work wound wreck yaw yield"""
_NOUNS = """abdomen abrasion abutment accident airbag alley ambulance animal ankle apex area arm arrow
    attenuator atv automobile avenue axis axle backhoe bag bar barrel barricade barrier beam bed beer belt
    bend berm bicycle bicyclist bike blowout boat body bollard bone booster bottle boulder boulevard brick
    bridge buggy building bumper cab cable call camper canal car cargo cart chest child church cliff
    collision column compartment concussion condition cone contusion convertible coroner coupe cow creek
    crosswalk culvert curb cut cyclist dashboard death deck decline degree delineator direction distance dog
    door downgrade drain driver driveway drop drug dumpster edge elbow embankment emergency engine entrance
    event eye fatality fence fender finger fire firefighter flagger flame flatbed flip floor forehead frame
    freeway friction front garage gate grade grille guardrail gully gutter hand handlebar hazard headache
    headlight heart helicopter helmet highway hillcrest hillside hip hit hitch hole home hood horn horse
    hospital house hydrant incline infant intersection interstate intrusion island junction knee laceration
    lamp lane leg light limb limit line lot machine mailbox marker median medic medication minivan mirror
    moped motor motorcycle motorcyclist motorist mower neck nose object occupant officer operator overpass
    owner panel paramedic passenger path patient pavement pedal pedestrian person phone pickup pier pill
    pillar pipe plane pole pond porch portion pothole puddle quarter radiator rail railing railroad ramp
    ravine reflector residence rib rider rim road roadside roadway rock rollover roof rotation roundabout
    route row scene school scooter seat seatbelt section sedan seizure semi sequence shoulder shrub side
    sidewalk sign skid skull slope snowbank speed spine station stop store stream street stretcher structure
    stump suspension suv tailgate taillight tank tanker teenager time tire top track tractor trailer train
    tree trench truck trunk tunnel underpass unit van vehicle wall way wheel wheelchair window windshield
    wire worker wrist zone"""
_OTHERS = """abruptly adjacent aggressive ahead air airborne alcohol alcoholic alive alone apart apparent
    asleep asphalt awake backward backwards bald barbed behind belted beneath bent bicycling blind blinded
    blood boxes branch branches broadside broke broken brush burnt bus buses bushes busy came careless
    caught cell cement center centerline children clipped clockwise cloudy commercial completely concrete
    congested congestion conscious consciousness construction control controlled counterclockwise cpr
    critical crossover damp dark darkness dawn daylight dead debris deceased deep deer deployment diabetic
    diameter died dirt ditch ditches divider dizzy downhill dragged drainage drank drinking drive driving
    dropped drove drowsy drunk dry dui dusk dwi earthen east eastbound ejection elderly electrical empty ems
    engagement entrapment erratic erratically evasive evening excessive expired extensive extrication fall
    fallen falling fast fatal fatally fatigue fatigued feet fell female field final fled flee fleeing flew
    flipped flipping flown fluid fog foggy foot forward freezing frontal frost fully gas glare glass gore
    grass grassy gravel ground guard hail hard heavily heavy high hill hitting hurt ice icy illegal illness
    improper inattention influence initial injuries injury inside insurance interchange interior internal
    jaws killed large lateral lawn left level license life lighted lighting lit longitudinal loose lose
    losing loss lost low lying major male marijuana marks mechanical medical metal middle minimal minor
    moderate momentum morning mph mud multiple narrow night north northbound northeast northwest numerous
    odor off offset oncoming opposing opposite outside over override overtaking overtook pain paint parallel
    partial partially passed paved perpendicular pinned police private propelled pursuit quickly rain
    raining rainy raised ran rapid rapidly rate rear rearward reckless red residential restraint revolution
    ride riding right river rode rough rumble run running rural same sand second secondary serious seriously
    several severe severely shallow sharp sharply sheared shrubbery sideways single skidded skidding slammed
    slap slapped sleep sleepy sleet slick slid slide sliding slight slightly slipped slippery slowly slurred
    slush small snapped snow snowing snowy sober sobriety soft sore soreness south southbound southeast
    southwest sped speech speeding spin spinning split spun standing stationary steel steep stiff stolen
    stopped stopping straight strike strikes striking strip struck stuck sudden suddenly sun surface
    swelling swipe swiped tall tear telephone temporary terrain third threatening through thrown tipped tore
    torn traction traffic trafficway transmission trapped trauma travelled travelling treatment tripped
    unable unbelted unconscious uncontrolled under undercarriage underneath underride undivided unharmed
    uninjured unknown unlicensed unlit unmarked unoccupied unpaved unresponsive unrestrained unsafe uphill
    upright upside urban utility vegetation violent violently visibility visible water wearing weather
    weaving west westbound wet wide wind winding wooded wooden wrapped wrong yard yellow"""


def _forms(verb: str) -> list[str]:
    stem = verb.removesuffix("e")
    return [verb, verb + ("es" if verb.endswith(("s", "sh", "ch")) else "s"), f"{stem}ed", f"{stem}ing"]


PLAIN_WORDS = frozenset(
    [
        *(form for verb in _VERBS.split() for form in _forms(verb)),
        *(noun + ending for noun in _NOUNS.split() for ending in ("", "s")),
        *_OTHERS.split(),
    ]
)
