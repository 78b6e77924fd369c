"""Small PAGE, ALTO and METS files, as other programs write them."""

from typing import NamedTuple

ALTO_V4_NAMESPACE = ' xmlns="http://www.loc.gov/standards/alto/ns-v4#"'
PAGE_XML = """<?xml version="1.0"?>
<pc:PcGts xmlns:pc="http://schema.primaresearch.org/PAGE/gts/pagecontent/2013-07-15">
<pc:Page imageFilename="p.tif" imageWidth="2100" imageHeight="2100">
<pc:ReadingOrder><pc:OrderedGroup id="o"><pc:RegionRefIndexed index="0" regionRef="gone"/>
<pc:UnorderedGroupIndexed id="u" index="1"><pc:RegionRef regionRef="right"/></pc:UnorderedGroupIndexed>
</pc:OrderedGroup></pc:ReadingOrder>
<pc:TextRegion id="right" custom="structure {id:old; type:article;} mine {x:1;}">
<pc:Coords points="1100,0 2100,0 2100,2000 1100,2000"/><pc:TextEquiv><pc:Unicode>rived.</pc:Unicode></pc:TextEquiv>
<pc:TextStyle bold="true"/></pc:TextRegion>
<pc:NoiseRegion id="speck"><pc:Coords points="5,5 6,6"/></pc:NoiseRegion>
<pc:TextRegion id="left"><pc:Coords points="0,0 1000,0 1000,2000 0,2000"/>
<pc:TextEquiv><pc:Unicode>The engines ar-</pc:Unicode></pc:TextEquiv></pc:TextRegion>
<pc:TextRegion id="left"><pc:Coords points="50,2050 50,2050"/></pc:TextRegion>
</pc:Page></pc:PcGts>"""
METS_XML = """<mets xmlns="http://www.loc.gov/METS/"
xmlns:x="http://www.w3.org/1999/xlink"><dmdSec><titleInfo><title>Post</title></titleInfo>
<dateIssued>02.04.1814</dateIssued></dmdSec><fileSec><fileGrp>
<file ID="A"><FLocat x:href="file://./ALTO/a.xml"/></file><file ID="Z"><FLocat x:href="ALTO/z.xml"/></file>
</fileGrp></fileSec><structMap TYPE="PHYSICAL"><div><div ORDER="2"><fptr FILEID="A"/></div>
<div ORDER="1"><fptr FILEID="Z"/></div></div></structMap><structMap TYPE="LOGICAL"><div>
<div TYPE="HEADING"><fptr><area FILEID="Z" BEGIN="h"/></fptr></div>
<div TYPE="ADVERTISEMENT"><fptr><area FILEID="A" BEGIN="b"/></fptr></div></div></structMap></mets>"""


class AltoBlock(NamedTuple):
    id: str
    left: int
    top: int
    height: int
    text: str


def build_alto(*blocks, namespace="", unit="pixel"):
    """Each block has one line, and every word is bold."""

    def build_block(block):
        position = f'HPOS="{block.left}" VPOS="{block.top}" WIDTH="1000" HEIGHT="{block.height}"'
        content = "".join(
            f'<String {position} CONTENT="{word}" STYLE="bold"/>' for word in block.text.rstrip("-").split()
        )
        if block.text.endswith("-"):
            content += '<HYP CONTENT="-"/>'
        return f'<TextBlock ID="{block.id}" {position}><TextLine {position}>{content}</TextLine></TextBlock>'

    return f"""<alto{namespace}><Description><MeasurementUnit>{unit}</MeasurementUnit></Description>
    <Layout><Page ID="P" WIDTH="2100" HEIGHT="2100"><PrintSpace><ComposedBlock ID="c">
    {"".join(map(build_block, blocks))}</ComposedBlock></PrintSpace></Page></Layout></alto>"""


def write_mets_issue(directory):
    """Write day-METS.xml, whose page 1 is ALTO/z.xml and page 2 ALTO/a.xml. Both have a block with the id `b`."""
    (directory / "ALTO").mkdir(parents=True)
    first_page = build_alto(AltoBlock("b", 0, 100, 1900, "It began."), AltoBlock("h", 0, 0, 80, "NEWS"))
    (directory / "ALTO/z.xml").write_text(first_page)
    (directory / "ALTO/a.xml").write_text(build_alto(AltoBlock("b", 0, 0, 2000, "Buy soap")))
    (directory / "day-METS.xml").write_text(METS_XML)
    return directory
